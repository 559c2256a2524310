"""The state that the parts of a run share."""

import threading
from dataclasses import dataclass
from pathlib import Path

from rl_core.algorithm import Algorithm, Learner
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.training import TrainingSettings
from rl_core.storage.checkpoints import Checkpoints, Progress
from rl_core.storage.record import PendingRecord
from rl_core.system.console import Console


@dataclass(frozen=True)
class Run:
    """A run that is ready to learn: its settings are resolved, its folder locked and its state restored."""

    algorithm: Algorithm
    settings: TrainingSettings
    network: PolicyNetwork
    learner: Learner
    folder: Path
    record: PendingRecord
    checkpoints: Checkpoints
    progress: Progress
    console: Console
    stopping: threading.Event
    """Once it is set, the run saves and returns."""

    @property
    def is_finished(self) -> bool:
        """Whether its budget is spent."""
        return self.progress.frames >= self.settings.run.total_frames

    def stop(self) -> None:
        self.stopping.set()
