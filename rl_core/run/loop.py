"""The learner's loop, with the Reverb server and the actors running beside it."""

import contextlib
import functools
import math
import threading
from dataclasses import dataclass
from pathlib import Path

from rl_core.acting.actor import Actor
from rl_core.acting.pool import ActorPool
from rl_core.acting.weights import WeightBoard
from rl_core.algorithm import Algorithm, Learner
from rl_core.environments.factory import make_environments
from rl_core.errors import DivergedError, RunError
from rl_core.machine import allotted_cpus
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.run.checkpoints import Checkpoints
from rl_core.run.console import Console
from rl_core.run.logs import RunLogs
from rl_core.run.metrics import Meter
from rl_core.run.progress import Progress
from rl_core.run.recorder import Recorder
from rl_core.seeds import Stream, derive_seed
from rl_core.settings.training import TrainingSettings
from rl_core.stopwatch import Stopwatch
from rl_core.transport.records import RecordFormat
from rl_core.transport.server import UnrollServer

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Run:
    """A run that is ready to learn: its settings resolved, its folder claimed, its state restored."""

    algorithm: Algorithm
    settings: TrainingSettings
    folder: Path
    network: PolicyNetwork
    learner: Learner
    checkpoints: Checkpoints
    progress: Progress
    console: Console
    stop: threading.Event


def learn(run: Run) -> None:
    """Updates until the budget is spent or `run.stop` is set. Saves on the way out, after a failure too."""
    settings, progress, spec = run.settings, run.progress, run.network.spec
    record_format = RecordFormat(spec, run.network.body.state_size, settings.acting.unroll_length)
    weights = WeightBoard(run.network, progress.updates, settings.acting.policy_lag)
    waiting = Stopwatch()

    def waits() -> dict[str, float]:
        return {"actor": actors.seconds_waited, "learner": waiting.seconds}

    with contextlib.ExitStack() as stack:
        stack.callback(run.learner.close)
        logs = stack.enter_context(contextlib.closing(RunLogs(run.folder, progress.log_sizes)))
        server = UnrollServer(record_format, settings.acting, run.algorithm.replay(settings))
        stack.callback(server.close)
        make_actor = functools.partial(_make_actor, run, progress.updates)
        actors = stack.enter_context(ActorPool(make_actor, server.writer, weights, settings.acting))
        meter = Meter(progress, spec, settings.run.score_window, waits)
        recorder = Recorder(settings.run, progress, meter, logs, run.checkpoints, run.console)
        stack.callback(recorder.finish)

        while progress.frames < settings.run.total_frames:
            with waiting:
                if not _wait_for_batch(run, server, actors):
                    break
            unroll = server.take(settings.acting.batch_size)
            budget_spent = progress.frames / settings.run.total_frames
            scalars = run.learner.update(unroll, budget_spent, server.replay, run.stop.is_set)
            figures = {name: float(value) for name, value in scalars.items()}
            _require_finite(figures, progress)
            weights.publish(progress.updates + 1)
            recorder.record(unroll, figures)


def _make_actor(run: Run, first_update: int, index: int) -> Actor:
    acting = run.settings.acting
    assert acting.num_actors and acting.envs_per_actor, "The settings must be resolved."
    # The update count keeps a resumed run from replaying the episodes that it began with.
    seed = derive_seed(run.settings.run.seed, Stream.ACTOR, index, first_update)
    threads = max(1, allotted_cpus() // acting.num_actors)
    environments = make_environments(
        run.settings.environment,
        acting.envs_per_actor,
        derive_seed(seed, Stream.ENVIRONMENT),
        threads,
        rooms=run.settings.environment.count_rooms,
    )
    network = run.algorithm.make_network(run.network.spec, run.settings)
    return Actor(environments, network, derive_seed(seed, Stream.ACTIONS), index * acting.envs_per_actor)


def _wait_for_batch(run: Run, server: UnrollServer, actors: ActorPool) -> bool:
    """True once a batch is in the queue, false if the run is told to stop."""
    patience = run.settings.run.stall_seconds
    # Polls are counted, not timed, so that a process paused with Ctrl-Z does not look hung on waking.
    for _ in range(math.ceil(patience / _POLL_SECONDS)):
        if run.stop.is_set():
            return False
        actors.raise_failure()
        if server.wait_for(run.settings.acting.batch_size, _POLL_SECONDS):
            return True
    raise RunError(
        f"No batch has arrived for {patience:g} s, so an environment has probably hung. "
        "If it is only slow, raise --stall_seconds."
    )


def _require_finite(figures: dict[str, float], progress: Progress) -> None:
    if broken := [name for name, value in figures.items() if not math.isfinite(value)]:
        raise DivergedError(
            f"Training diverged at update {progress.updates + 1}: {', '.join(broken)} is not finite. "
            "No such gradient reached the weights. Lower --learning_rate or --reward_scale, or normalise "
            "the observations."
        )
