"""An actor in a process of its own. It needs no folder, and outlasts a restart of its learner."""

import concurrent.futures
import contextlib
import functools
import threading
from typing import Any

from rl_core.acting.actor import Actor, make_actor
from rl_core.acting.handshake import accept_handshake, require_same_shapes
from rl_core.acting.threads import ActorThreads
from rl_core.algorithm import Algorithm
from rl_core.environments.factory import describe_environment
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import RunError
from rl_core.ops.devices import hide_gpus
from rl_core.settings.placement import LEARNER_PORT, split_address
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import Console
from rl_core.system.imports import require_reverb
from rl_core.system.machine import allotted_cpus
from rl_core.system.timing import Timeout
from rl_core.training.setup import prepare_on_cpu
from rl_core.transport.base import LinkError, Weights
from rl_core.transport.records import RecordFormat

require_reverb("--role=actor", otherwise="leave that flag out to train in one process")

from rl_core.transport.reverb.link import LearnerLink  # noqa: E402
from rl_core.transport.reverb.notices import SHUTDOWN, WEIGHTS, WeightFormat  # noqa: E402

_POLL_SECONDS = 0.5


def act(algorithm: Algorithm, settings: TrainingSettings, stop: threading.Event, console: Console) -> None:
    """Plays for the learner at `--address` until it has finished or `stop` is set.

    Raises:
        InputError: if this actor does not fit the learner's run.
        RunError: if its environment fails, or the learner stays away for `--stall_seconds`.
    """
    hide_gpus()
    settings, network = prepare_on_cpu(algorithm, settings)
    host, port = split_address(settings.placement.address)
    port = port or settings.acting.port or LEARNER_PORT
    actor = _RemoteActor(algorithm, settings, network.spec, stop, console)
    console.say(f"Actor {settings.placement.task}, on the CPU, is looking for the learner at {host}:{port}.")
    while not (stop.is_set() or actor.has_finished):
        with contextlib.closing(LearnerLink(host, port)) as link, contextlib.suppress(LinkError):
            if handshake := link.find():
                actor.serve(link, handshake)
        if not actor.has_finished and not stop.wait(_POLL_SECONDS):
            actor.require_time_left(link)


class _RemoteActor:
    def __init__(
        self,
        algorithm: Algorithm,
        settings: TrainingSettings,
        spec: EnvironmentSpec,
        stop: threading.Event,
        console: Console,
    ) -> None:
        self._algorithm, self._settings, self._spec = algorithm, settings, spec
        self._described = settings.environment
        self._stop, self._say = stop, console.say
        self._timeout = Timeout(settings.run.stall_seconds)
        self.has_finished = False

    def serve(self, link: LearnerLink, handshake: dict[str, Any]) -> None:
        """Plays until the learner finishes, restarts or goes away, or this actor is stopped."""
        settings = accept_handshake(handshake, self._algorithm.name, self._settings)
        if settings.environment != self._described:
            self._spec, self._described = describe_environment(settings.environment), settings.environment
        network = self._algorithm.make_network(self._spec, settings)
        require_same_shapes(handshake, network)
        weights = _LinkedWeights(link, WeightFormat(network.variables))
        record_format = RecordFormat(network.spec, network.body.state_size, settings.acting.unroll_length)

        def make(actor_index: int) -> Actor:
            update = weights.first_update()
            return make_actor(self._algorithm, self._spec, settings, update, allotted_cpus(), actor_index)

        writer, indices = functools.partial(link.writer, record_format), [settings.placement.task]
        self._say(f"Found it. Playing {settings.acting.envs_per_actor} environments of {self._spec.name}.")
        with (
            ActorThreads(make, writer, weights, settings, indices, ["/CPU:0"]) as threads,
            contextlib.closing(link),
        ):
            self._watch(link, threads)

    def require_time_left(self, link: LearnerLink) -> None:
        if self._timeout.has_expired():
            raise RunError(
                f"No learner has answered at {link.address} for {self._settings.run.stall_seconds:g} s "
                f"({link.obstacle}). Check --address and the learner's --listen, or raise --stall_seconds."
            )

    def _watch(self, link: LearnerLink, threads: ActorThreads) -> None:
        was_silent = False
        while not self._stop.is_set():
            status = link.status()
            if status is None:
                if not was_silent:
                    self._say("The learner does not answer. Waiting for it.")
                self.require_time_left(link)
                if link.is_refused():
                    return
            elif status.token != link.token:
                return
            elif status.posts[SHUTDOWN]:
                self.has_finished = True
                self._say("The learner has finished.")
                with contextlib.suppress(concurrent.futures.TimeoutError):
                    link.acknowledge_shutdown()
                return
            else:
                self._timeout.reset()
                if was_silent:
                    self._say("The learner answers again.")
            was_silent = status is None
            threads.raise_failure()
            self._stop.wait(_POLL_SECONDS)


class _LinkedWeights:
    """The `WeightSource` of a remote actor."""

    def __init__(self, link: LearnerLink, weight_format: WeightFormat) -> None:
        self._link, self._format = link, weight_format
        self._newest: tuple[int, Weights] | None = None

    def first_update(self) -> int:
        """Waits for the learner to warm up, and returns the update that it starts from."""
        if (latest := self.after(-1, float("inf"))) is None:
            raise LinkError(f"its {WEIGHTS} did not arrive")
        return latest[0]

    def after(self, update: int, timeout: float = 0) -> tuple[int, Weights] | None:
        if self._newest is None or self._newest[0] <= update:
            self._newest = self._link.new_weights(self._format, timeout) or self._newest
        return self._newest if self._newest and self._newest[0] > update else None
