"""The learner's loop, with the Reverb server and the actors running beside it."""

import contextlib
import math
from collections.abc import Iterator

from rl_core.acting.weights import WeightBoard
from rl_core.devices import devices_of
from rl_core.errors import DivergedError, RunError
from rl_core.patience import Patience
from rl_core.run.crews import Crew, open_crew
from rl_core.run.feed import Feed, PrefetchingFeed
from rl_core.run.logs import RunLogs
from rl_core.run.metrics import Meter
from rl_core.run.progress import Progress
from rl_core.run.recorder import Recorder
from rl_core.run.state import Run
from rl_core.run.terms import write_terms
from rl_core.trajectory import Unroll
from rl_core.transport.records import RecordFormat
from rl_core.transport.server import UnrollServer

_POLL_SECONDS = 0.1


@contextlib.contextmanager
def open_server(run: Run) -> Iterator[UnrollServer]:
    settings, network = run.settings, run.network
    record_format = RecordFormat(network.spec, network.body.state_size, settings.acting.unroll_length)
    terms = (
        write_terms(run.algorithm.name, settings, network) if settings.placement.has_remote_actors else None
    )
    server = UnrollServer(record_format, settings.acting, run.algorithm.replay(settings), terms)
    with contextlib.closing(server):
        yield server


def learn(run: Run, server: UnrollServer | None = None) -> None:
    """Updates until the budget is spent or `run.stop` is set. Saves on the way out, after a failure too."""
    settings, progress = run.settings, run.progress
    weights = WeightBoard(run.network, progress.updates, settings.acting.policy_lag)

    def seconds() -> dict[str, float]:
        return crew.seconds() | {
            "learner_wait": feed.waiting.seconds,
            "learner_transport": feed.reading.seconds,
        }

    with contextlib.ExitStack() as stack:
        stack.callback(run.learner.close)
        logs = stack.enter_context(contextlib.closing(RunLogs(run.folder, progress.log_sizes)))
        server = server or stack.enter_context(open_server(run))
        crew = stack.enter_context(open_crew(run, server, weights))
        feed = stack.enter_context(contextlib.closing(_open_feed(run, crew, server)))
        meter = Meter(progress, run.network.spec, settings.run.score_window, seconds)
        recorder = stack.enter_context(
            Recorder(settings.run, progress, meter, logs, run.checkpoints, run.console)
        )

        run.learner.trace(server.format.blank())
        while progress.frames < settings.run.total_frames:
            if (unroll := _next_batch(run, feed, crew)) is None:
                break
            budget_spent = progress.frames / settings.run.total_frames
            scalars = run.learner.update(unroll, budget_spent, feed.replay, run.stop.is_set)
            figures = {name: float(value) for name, value in scalars.items()}
            _require_finite(figures, progress)
            weights.publish(progress.updates + 1)
            recorder.record(unroll, figures | crew.figures())


def _open_feed(run: Run, crew: Crew, server: UnrollServer) -> Feed:
    if depth := run.settings.acting.prefetch_batches:
        return PrefetchingFeed(crew, server, depth, devices_of(run.network)[0])
    return Feed(crew, server)


def _next_batch(run: Run, feed: Feed, crew: Crew) -> Unroll | None:
    """None if the run is told to stop."""
    seconds = run.settings.run.stall_seconds
    patience = Patience(seconds)
    while not patience.is_spent():
        if run.stop.is_set():
            return None
        if (unroll := feed.fresh(_POLL_SECONDS)) is not None:
            return unroll
    raise RunError(f"No batch has arrived for {seconds:g} s: {crew.why_stalled()}")


def _require_finite(figures: dict[str, float], progress: Progress) -> None:
    if broken := [name for name, value in figures.items() if not math.isfinite(value)]:
        raise DivergedError(
            f"Training diverged at update {progress.updates + 1}: {', '.join(broken)} is not finite. "
            "No such gradient reached the weights. Lower --learning_rate or --reward_scale, or normalise "
            "the observations."
        )
