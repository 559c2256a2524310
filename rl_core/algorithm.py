"""What an algorithm gives the shared run loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.training import TrainingSettings
from rl_core.trajectory import Array, Unroll

S = TypeVar("S", bound=TrainingSettings)
N = TypeVar("N", bound=PolicyNetwork)


class Learner(Protocol):
    """A `tf.Module` that holds all training state, so that a checkpoint of it is whole."""

    def update(self, unroll: Unroll, budget_spent: float) -> Mapping[str, Array]:
        """Learns from a fresh batch, and returns scalars to log. Names that end in _max log their maximum."""


class Passes(NamedTuple):
    """The network passes that learning needs for each step acted. They set the speed limit."""

    training: float
    forward_only: float = 0


@dataclass(frozen=True)
class Algorithm(Generic[S, N]):
    name: str
    make_network: Callable[[EnvironmentSpec, S], N]
    make_learner: Callable[[N, S], Learner]
    passes: Callable[[S], Passes]
