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

Replay = Callable[[int], Unroll | None]
"""Draws that many stored unrolls, uniformly and with replacement, or None if it has none to give for now."""


def no_replay(count: int) -> None:
    return None


class Learner(Protocol):
    """A `tf.Module` that holds all training state, so that a checkpoint of it is whole."""

    def update(self, unroll: Unroll, budget_spent: float, replay: Replay = no_replay) -> Mapping[str, Array]:
        """Learns from a fresh batch, and returns scalars to log."""


class ReplayNeeds(NamedTuple):
    capacity_steps: int
    start_steps: int
    """Replay is not drawn from until it holds this many."""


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
    replay: Callable[[S], ReplayNeeds | None] = lambda settings: None
