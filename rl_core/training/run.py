"""The state that the parts of a run share."""

import threading
from dataclasses import dataclass
from pathlib import Path

from rl_core.algorithm import Algorithm, Learner
from rl_core.evaluation.description import describe_policy
from rl_core.evaluation.policy import Policy
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.fields import override
from rl_core.settings.training import PLAIN, TrainingSettings
from rl_core.storage.checkpoints import Checkpoints, Progress
from rl_core.storage.record import PendingRecord
from rl_core.system.console import Console
from rl_core.system.seeds import borrowed_global_generators


class StopRequest(threading.Event):
    """An event that also counts as set when `outer` is. Setting it leaves `outer`, which runs may share."""

    def __init__(self, outer: threading.Event) -> None:
        super().__init__()
        self._outer = outer

    def is_set(self) -> bool:
        return super().is_set() or self._outer.is_set()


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
    def frames(self) -> int:
        return self.progress.frames

    @property
    def is_finished(self) -> bool:
        """Whether its budget is spent, or its goal reached."""
        return self.progress.has_finished(self.settings)

    @property
    def budget_spent(self) -> float:
        return min(1.0, self.frames / self.settings.run.total_frames)

    def hold_weights(self) -> None:
        """Keeps the weights as they are until the next batch is awaited. A3C's workers would change them."""
        if self.learner.workers:
            self.learner.workers.pause()

    def policy(self) -> Policy:
        """Returns a copy of the present policy, which later updates leave as it is."""
        with borrowed_global_generators(0):
            network = plain_copy(self.algorithm, self.network, self.settings)
        description = describe_policy(
            self.algorithm.name, self.settings.environment, network.spec, network.body.state_size, self.frames
        )
        return Policy(network, description, self.folder)

    def stop(self) -> None:
        """Makes the run save and return after this update. It can be resumed."""
        self.stopping.set()


def plain_copy(algorithm: Algorithm, network: PolicyNetwork, settings: TrainingSettings) -> PolicyNetwork:
    """Returns a copy of `network` that runs anywhere: on one device, in float32, without XLA."""
    copy = algorithm.make_network(network.spec, override(settings, **PLAIN))
    copy.set_weights(network.get_weights())
    return copy
