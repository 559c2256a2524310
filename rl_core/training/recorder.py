"""Passes a run's events to its callbacks, the project's own among them, and writes what they ask for."""

from collections.abc import Mapping, Sequence
from typing import Any

from rl_core.storage.folder import set_export_due
from rl_core.storage.logs import RunLogs
from rl_core.training.callbacks import Callback
from rl_core.training.metrics import MetricsTracker
from rl_core.training.run import Run
from rl_core.training.schedule import Evaluating, Evaluator, Logging, Saving, StoppingAtReturn
from rl_core.trajectory import Array, Unroll

_OF_AN_EVALUATION = ("mean_return", "confidence_interval", "median_return")


class MarkExportDue(Callback):
    """Marks the export as out of date, before any checkpoint holds the newer weights."""

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        set_export_due(run.folder, True)


class Recorder:
    """Writes logs and checkpoints. Every checkpoint follows a line of metrics at once, so the two agree."""

    def __init__(
        self,
        run: Run,
        tracker: MetricsTracker,
        logs: RunLogs,
        callbacks: Sequence[Callback],
        evaluator: Evaluator | None,
    ) -> None:
        self._run, self._tracker, self._logs = run, tracker, logs
        self._saving = Saving(run, tracker, self._save)
        # Saving is last, so that a checkpoint holds whatever the others made of its update.
        self._callbacks = [
            *([Evaluating(evaluator, self._evaluated)] if evaluator else []),
            StoppingAtReturn(tracker),
            *callbacks,
            Logging(tracker, self._log),
            self._saving,
        ]

    def record(self, unroll: Unroll, metrics: Mapping[str, float], bonuses: Array = None) -> None:
        """Counts one update, and tells the callbacks of it."""
        self._logs.write_episodes(self._tracker.count(unroll, metrics, bonuses))
        for callback in self._callbacks:
            callback.on_update(self._run)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, kind: object, first_failure: BaseException | None, traceback: object) -> None:
        """Logs and saves any updates since the last checkpoint."""
        try:
            self._saving.save_the_rest(self._run)
        except Exception as error:
            if first_failure is None:
                raise
            self._run.console.say(f"Warning: the last state could not be saved: {error}")
        finally:
            self._run.console.close_bar()

    def _log(self) -> None:
        if not self._tracker.has_updates:
            return
        line = self._tracker.end_interval()
        try:
            for callback in self._callbacks:
                callback.on_log(self._run, line)
        finally:
            self._logs.write_metrics(line)
        self._run.console.show(line, self._run.settings.run.total_frames)

    def _save(self, is_best: bool) -> None:
        run = self._run
        run.hold_weights()
        self._log()
        run.progress.log_sizes = self._logs.sizes()
        path = run.checkpoints.save(run.progress, is_best, once_verified=run.record.write)
        for callback in self._callbacks:
            callback.on_checkpoint(run, path)

    def _evaluated(self, result: dict[str, Any]) -> None:
        progress = self._run.progress
        seconds = round(progress.seconds + self._tracker.interval_seconds, 3)
        self._logs.write_evaluation(
            {"frames": progress.frames, "updates": progress.updates, "seconds": seconds}
            | {"episodes": len(result["returns"])}
            | {name: result.get(name) for name in _OF_AN_EVALUATION}
        )
        for callback in self._callbacks:
            callback.on_evaluation(self._run, result)
