"""Decides when a run logs and when it saves."""

import time
from collections.abc import Mapping

from rl_core.run.checkpoints import Checkpoints
from rl_core.run.console import Console
from rl_core.run.logs import RunLogs
from rl_core.run.metrics import Meter
from rl_core.run.progress import Progress
from rl_core.settings.training import RunSettings
from rl_core.trajectory import Unroll


class Recorder:
    """Every checkpoint follows a line of metrics at once, so logs and checkpoints always agree."""

    def __init__(
        self,
        settings: RunSettings,
        progress: Progress,
        meter: Meter,
        logs: RunLogs,
        checkpoints: Checkpoints,
        console: Console,
    ) -> None:
        self._settings, self._progress = settings, progress
        self._meter, self._logs, self._checkpoints, self._console = meter, logs, checkpoints, console
        self._saved_at, self._saved_updates = time.monotonic(), progress.updates

    def record(self, unroll: Unroll, figures: Mapping[str, float]) -> None:
        """Takes note of one update."""
        self._logs.write_episodes(self._meter.count(unroll, figures))
        save_is_due = time.monotonic() - self._saved_at >= self._settings.checkpoint_seconds
        if save_is_due or self._meter.interval_seconds >= self._settings.log_seconds:
            self._report(save_is_due)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, kind: object, first_failure: BaseException | None, traceback: object) -> None:
        """Logs and saves whatever has not been."""
        try:
            if self._progress.updates > self._saved_updates:
                self._report(save=True)
        except Exception as error:
            if first_failure is None:
                raise
            self._console.say(f"Warning: the last state could not be saved: {error}")
        finally:
            self._console.close_bar()

    def _report(self, save: bool) -> None:
        progress = self._progress
        if self._meter.has_news:
            line = self._meter.end_interval()
            self._logs.write_metrics(line)
            self._console.show(line, self._settings.total_frames)
        is_best = self._is_best(or_tied=save)
        if is_best:
            progress.best_return = self._meter.score
        if save or is_best:
            progress.log_sizes = self._logs.sizes()
            self._checkpoints.save(progress, is_best)
            self._saved_at, self._saved_updates = time.monotonic(), progress.updates

    def _is_best(self, or_tied: bool) -> bool:
        """A tie goes to the later weights, but earns no save of its own: scores can stay flat for days."""
        score, best = self._meter.score, self._progress.best_return
        if score is None:
            return False
        return best is None or score > best or (or_tied and score == best)
