"""What a run's parts share."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rl_core.algorithm import Algorithm, Learner
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.run.checkpoints import Checkpoints
from rl_core.run.console import Console
from rl_core.run.progress import Progress
from rl_core.settings.training import TrainingSettings

StartActors = Callable[
    [Algorithm, TrainingSettings, str], contextlib.AbstractContextManager[Callable[[], None]]
]
"""Starts remote actors for the learner at an address. It yields a function that raises their failures."""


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
    start_actors: StartActors | None = None
    """If a cluster starts them."""
