"""Decides when a run logs and when it saves."""

import time
from collections.abc import Mapping, Sequence

from rl_core.storage.logs import RunLogs
from rl_core.training.callbacks import Callback
from rl_core.training.metrics import MetricsTracker
from rl_core.training.run import Run
from rl_core.trajectory import Unroll


class Recorder:
    """Writes logs and checkpoints. Every checkpoint follows a line of metrics at once, so the two agree."""

    def __init__(
        self, run: Run, tracker: MetricsTracker, logs: RunLogs, callbacks: Sequence[Callback]
    ) -> None:
        self._run, self._settings, self._progress = run, run.settings.run, run.progress
        self._tracker, self._logs, self._callbacks = tracker, logs, callbacks
        self._saved_at, self._saved_updates = time.monotonic(), run.progress.updates

    def record(self, unroll: Unroll, metrics: Mapping[str, float]) -> None:
        """Counts one update, and logs or saves if either is due."""
        self._logs.write_episodes(self._tracker.count(unroll, metrics))
        save_is_due = time.monotonic() - self._saved_at >= self._settings.checkpoint_seconds
        if save_is_due or self._tracker.interval_seconds >= self._settings.log_seconds:
            self._report(save_is_due)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, kind: object, first_failure: BaseException | None, traceback: object) -> None:
        """Logs and saves any updates since the last checkpoint."""
        try:
            if self._progress.updates > self._saved_updates:
                self._report(save=True)
        except Exception as error:
            if first_failure is None:
                raise
            self._run.console.say(f"Warning: the last state could not be saved: {error}")
        finally:
            self._run.console.close_bar()

    def _report(self, save: bool) -> None:
        progress = self._progress
        if self._tracker.has_updates:
            line = self._tracker.end_interval()
            for callback in self._callbacks:
                callback.on_log(self._run, line)
            self._logs.write_metrics(line)
            self._run.console.show(line, self._settings.total_frames)
        is_best = self._is_best(or_tied=save)
        if is_best:
            progress.best_return = self._tracker.score
        if save or is_best:
            progress.log_sizes = self._logs.sizes()
            self._run.checkpoints.save(progress, is_best, once_verified=self._run.record.write)
            self._saved_at, self._saved_updates = time.monotonic(), progress.updates

    def _is_best(self, or_tied: bool) -> bool:
        """Returns whether the score is the best so far.

        A tie earns no save of its own, since scores can be flat for days.
        """
        score, best = self._tracker.score, self._progress.best_return
        if score is None:
            return False
        return best is None or score > best or (or_tied and score == best)
