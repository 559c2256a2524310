"""One run on Ray: a learner's task, which starts a task for each actor. Reverb carries the data."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle
import ray

from rl_core.cluster.ray_errors import as_our_errors
from rl_core.cluster.ray_worker import run_job
from rl_core.settings.fields import override
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import Console

if TYPE_CHECKING:
    from rl_core.algorithm import Algorithm

# Enough for a week on machines that get pre-empted, yet an environment that always crashes ends the run.
_RESTARTS = 20


class ActorResources(NamedTuple):
    """Holds an actor's thread count and the CPUs that Ray reserves for it."""

    threads: int
    reserved_cpus: float


def learner_job(
    algorithm: "Algorithm",
    settings: TrainingSettings,
    resources: ActorResources,
    automatic: Sequence[str],
    stop: threading.Event,
) -> None:
    """Runs the learner, and starts a Ray task for each of its actors."""
    from rl_core.training.lifecycle import train_here

    start_actors = functools.partial(_start_actors, resources)
    train_here(algorithm, settings, stop, Console(), start_actors=start_actors, placed=automatic)


@contextlib.contextmanager
def _start_actors(
    resources: ActorResources, algorithm: "Algorithm", settings: TrainingSettings, address: str
) -> Iterator[Callable[[], None]]:
    if settings.acting.listen == "all":
        address = f"{ray.util.get_node_ip_address()}:{address.rpartition(':')[2]}"
    # Ray starts a task again, anywhere, if its process or its node dies. An error that it raises is final.
    task = ray.remote(
        num_cpus=resources.reserved_cpus, max_retries=_RESTARTS, max_calls=1, scheduling_strategy="SPREAD"
    )(run_job)
    own = override(settings, cluster="none", role="actor", address=address, op_threads=None)
    references = [
        task.options(name=f"actor-{index}").remote(
            cloudpickle.dumps((_actor_job, (algorithm, override(own, task=index)))), resources.threads
        )
        for index in range(settings.acting.layout.actors)
    ]
    ended: list[Any] = []
    for reference in references:
        reference.future().add_done_callback(ended.append)

    def raise_failure() -> None:
        with as_our_errors():
            for future in ended:
                future.result()

    try:
        yield raise_failure
    finally:
        for reference in references:
            ray.cancel(reference, force=True)


def _actor_job(algorithm: "Algorithm", settings: TrainingSettings, stop: threading.Event) -> None:
    from rl_core.training.remote_actor import act

    act(algorithm, settings, stop, Console())
