"""Lets code outside the loop follow a run, and stop it."""

from typing import Any

from rl_core.storage.folder import set_export_due
from rl_core.training.run import Run


class Callback:
    """The learner's loop calls its methods between updates."""

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        """Takes each line of metrics before it is written. Every checkpoint follows such a line."""


class MarkExportDue(Callback):
    """Notes that the weights have moved on, before any checkpoint holds them."""

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        set_export_due(run.folder, True)
