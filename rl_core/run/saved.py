"""Loads the network of a stored run, without writing to its folder."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rl_core.algorithm import Algorithm
from rl_core.environments.factory import describe_environment
from rl_core.errors import InputError
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.run.checkpoints import Checkpoints
from rl_core.run.progress import Progress
from rl_core.settings.training import TrainingSettings


class SavedPolicy(NamedTuple):
    settings: TrainingSettings
    network: PolicyNetwork
    checkpoint: Path
    progress: Progress


def load_policy(
    algorithm: Algorithm,
    settings: TrainingSettings,
    folder: Path,
    best: bool = False,
    warn: Callable[[str], None] = print,
) -> SavedPolicy:
    network = algorithm.make_network(describe_environment(settings.environment), settings)
    checkpoints = Checkpoints(folder, warn, network=network)
    candidates = checkpoints.best() if best else checkpoints.newest_first()
    if best and not candidates:
        raise InputError(
            f"{folder} has no best checkpoint until {settings.run.score_window} episodes have ended. "
            "Use --checkpoint=newest."
        )
    return SavedPolicy(settings, network, *checkpoints.restore(candidates))
