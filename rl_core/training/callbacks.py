"""Lets code outside the loop follow a run, and stop it."""

from typing import Any

from rl_core.storage.folder import set_export_due
from rl_core.training.run import Run


class Callback:
    """The base class of hooks that the learner's loop calls between updates."""

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        """Receives each line of metrics before it is written. Every checkpoint follows such a line."""


class MarkExportDue(Callback):
    """Marks the export as out of date, before any checkpoint holds the newer weights."""

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        set_export_due(run.folder, True)
