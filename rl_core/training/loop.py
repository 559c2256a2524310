"""The learner's loop, with the transport and the actors running beside it."""

import contextlib
import math
from collections.abc import Sequence

from rl_core.acting.weights import WeightStore
from rl_core.errors import DivergedError, RunError
from rl_core.ops.devices import deterministic_ops, devices_of, is_on_gpu
from rl_core.ops.metrics import read_scalars
from rl_core.storage.folder import NATIVE_LOG
from rl_core.storage.logs import RunLogs
from rl_core.system.streams import divert_native_stderr
from rl_core.system.timing import Timeout
from rl_core.training.actors import ActorGroup, StartActors, open_actors, transport_for
from rl_core.training.batches import BatchReader, PrefetchingReader
from rl_core.training.buffers import SavedBuffers
from rl_core.training.callbacks import Callback
from rl_core.training.diagnosis import Diagnosis
from rl_core.training.metrics import MetricsTracker
from rl_core.training.recorder import Recorder
from rl_core.training.run import Run
from rl_core.training.schedule import Evaluator
from rl_core.training.warm_up import warm_up
from rl_core.trajectory import Unroll
from rl_core.transport.base import Transport

_POLL_SECONDS = 0.1
# The driver compiles the kernels of a card that is newer than TensorFlow, which warns of 30 minutes or more.
_GPU_START_SECONDS = 3600


def learn(
    run: Run,
    callbacks: Sequence[Callback] = (),
    start_actors: StartActors | None = None,
    at_least_once: bool = False,
) -> None:
    """Updates until the run has finished or is stopped. It saves on the way out, after a failure too.

    Args:
        run: the run to train. A new one is warmed up first.
        callbacks: hooks to call between updates.
        start_actors: starts the remote actors, if a cluster places them.
        at_least_once: whether to make one update even if the budget is spent already.
    """
    with contextlib.ExitStack() as stack:
        stack.enter_context(divert_native_stderr(run.folder / NATIVE_LOG))
        stack.callback(run.learner.close)
        if is_on_gpu(run.network) and run.settings.can_repeat_on_gpu:
            stack.enter_context(deterministic_ops())
        # The transport is up during the warm-up, so that remote actors know that the learner is there.
        transport = stack.enter_context(contextlib.closing(transport_for(run)))
        if run.checkpoints.newest_first() or warm_up(run):
            buffers = SavedBuffers(run, transport)
            buffers.restore()
            _act_and_update(run, transport, callbacks, start_actors, at_least_once)
            buffers.save()


def _act_and_update(
    run: Run,
    transport: Transport,
    callbacks: Sequence[Callback],
    start_actors: StartActors | None,
    at_least_once: bool,
) -> None:
    settings, acting, progress = run.settings, run.settings.acting, run.progress

    def seconds() -> dict[str, float]:
        return actors.seconds() | {
            "learner_wait": batches.waiting.seconds,
            "learner_transport": batches.reading.seconds,
        }

    with contextlib.ExitStack() as stack:
        logs = RunLogs(run.folder, progress.log_sizes, progress.updates)
        stack.callback(logs.close)
        # Before the actors start, since Keras cannot build networks in two threads at once.
        evaluator = Evaluator(run) if settings.steering.evaluate_every else None
        for callback in callbacks:
            callback.on_start(run)
        weights = WeightStore(run.network, progress.updates, acting.policy_lag)
        if workers := run.learner.workers:
            workers.start(run.budget_spent)
        actors = stack.enter_context(open_actors(run, transport, weights, start_actors))
        batches = stack.enter_context(contextlib.closing(_open_reader(run, actors, transport)))
        tracker = MetricsTracker(progress, run.network.spec, settings.run.score_window, seconds)
        recorder = stack.enter_context(Recorder(run, tracker, logs, callbacks, evaluator))
        if workers:  # Before the last checkpoint, so that it holds the weights that are exported.
            stack.callback(workers.stop)

        diagnosis = Diagnosis(run)
        run.learner.trace(transport.format.blank())
        least_updates = progress.updates + at_least_once
        patience = settings.run.stall_seconds + _GPU_START_SECONDS * is_on_gpu(run.network)
        while not run.is_finished or progress.updates < least_updates:
            if workers:  # Only now, so that a run ends on the weights that it last evaluated or saved.
                workers.resume()
            if (unroll := _next_batch(run, batches, actors, patience)) is None:
                break
            patience = settings.run.stall_seconds
            if acting.overlap:
                weights.publish(progress.updates, ahead=1)
            scalars = run.learner.update(unroll, run.budget_spent, batches.replay, run.stopping.is_set)
            metrics = dict(zip(scalars, read_scalars(list(scalars.values())), strict=True))
            _require_finite(metrics, progress.updates + 1)
            if not acting.synchronous:
                weights.publish(progress.updates + 1)
            recorder.record(unroll, metrics | actors.metrics(), run.learner.latest_bonuses)
            # Its actors wait until now, so that an evaluation draws none of their numbers.
            if acting.synchronous and not acting.overlap:
                weights.publish(progress.updates)
            diagnosis.check(unroll)


def _open_reader(run: Run, actors: ActorGroup, transport: Transport) -> BatchReader:
    if depth := run.settings.acting.prefetch_batches:
        return PrefetchingReader(actors, transport, depth, devices_of(run.network)[0])
    return BatchReader(actors, transport)


def _next_batch(run: Run, batches: BatchReader, actors: ActorGroup, seconds: float) -> Unroll | None:
    """Waits for a fresh batch. Returns None if the run is stopped first."""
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
