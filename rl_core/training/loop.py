"""The learner's loop, with the transport and the actors running beside it."""

import contextlib
import math
from collections.abc import Sequence

from rl_core.acting.weights import WeightStore
from rl_core.errors import DivergedError, RunError
from rl_core.ops.devices import devices_of
from rl_core.storage.folder import NATIVE_LOG
from rl_core.storage.logs import RunLogs
from rl_core.system.console import divert_native_stderr
from rl_core.system.timing import Timeout
from rl_core.training.actors import ActorGroup, StartActors, open_actors, transport_for
from rl_core.training.batches import BatchReader, PrefetchingReader
from rl_core.training.callbacks import Callback
from rl_core.training.metrics import MetricsTracker
from rl_core.training.recorder import Recorder
from rl_core.training.run import Run
from rl_core.training.warm_up import warm_up
from rl_core.trajectory import Unroll
from rl_core.transport.base import Transport

_POLL_SECONDS = 0.1


def learn(
    run: Run,
    callbacks: Sequence[Callback] = (),
    start_actors: StartActors | None = None,
    at_least_once: bool = False,
) -> None:
    """Updates until the budget is spent or the run is stopped. It saves on the way out, after a failure too.

    Args:
        run: the run to train. A new one is warmed up first.
        callbacks: hooks to call between updates.
        start_actors: starts the remote actors, if a cluster places them.
        at_least_once: whether to make one update even if the budget is spent already.
    """
    settings, progress = run.settings, run.progress

    def seconds() -> dict[str, float]:
        return actors.seconds() | {
            "learner_wait": batches.waiting.seconds,
            "learner_transport": batches.reading.seconds,
        }

    with contextlib.ExitStack() as stack:
        stack.enter_context(divert_native_stderr(run.folder / NATIVE_LOG))
        stack.callback(run.learner.close)
        # The transport is up during the warm-up, so that remote actors know that the learner is there.
        transport = stack.enter_context(contextlib.closing(transport_for(run)))
        if not (run.checkpoints.newest_first() or warm_up(run)):
            return
        weights = WeightStore(run.network, progress.updates, settings.acting.policy_lag)
        logs = stack.enter_context(contextlib.closing(RunLogs(run.folder, progress.log_sizes)))
        actors = stack.enter_context(open_actors(run, transport, weights, start_actors))
        batches = stack.enter_context(contextlib.closing(_open_reader(run, actors, transport)))
        tracker = MetricsTracker(progress, run.network.spec, settings.run.score_window, seconds)
        recorder = stack.enter_context(Recorder(run, tracker, logs, callbacks))

        run.learner.trace(transport.format.blank())
        least_updates = progress.updates + at_least_once
        while not run.is_finished or progress.updates < least_updates:
            if (unroll := _next_batch(run, batches, actors)) is None:
                break
            budget_spent = min(1.0, progress.frames / settings.run.total_frames)
            scalars = run.learner.update(unroll, budget_spent, batches.replay, run.stopping.is_set)
            metrics = {name: float(value) for name, value in scalars.items()}
            _require_finite(metrics, progress.updates + 1)
            weights.publish(progress.updates + 1)
            recorder.record(unroll, metrics | actors.metrics())


def _open_reader(run: Run, actors: ActorGroup, transport: Transport) -> BatchReader:
    if depth := run.settings.acting.prefetch_batches:
        return PrefetchingReader(actors, transport, depth, devices_of(run.network)[0])
    return BatchReader(actors, transport)


def _next_batch(run: Run, batches: BatchReader, actors: ActorGroup) -> Unroll | None:
    """Waits for a fresh batch. Returns None if the run is stopped first."""
    seconds = run.settings.run.stall_seconds
    timeout = Timeout(seconds)
    while not timeout.has_expired():
        if run.stopping.is_set():
            return None
        if (unroll := batches.fresh(_POLL_SECONDS)) is not None:
            return unroll
    raise RunError(f"No batch has arrived for {seconds:g} s: {actors.why_stalled()}")


def _require_finite(metrics: dict[str, float], update: int) -> None:
    if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
        raise DivergedError(
            f"Training diverged at update {update}: {', '.join(broken)} is not finite. "
            "No such gradient reached the weights. Lower --learning_rate or --reward_scale, or normalise "
            "the observations."
        )
