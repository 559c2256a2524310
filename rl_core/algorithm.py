"""The interface between an algorithm and the shared training loop."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import keras
import numpy as np
import tensorflow as tf

from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.networks.reward_normaliser import RewardNormaliser
from rl_core.settings.training import TrainingSettings
from rl_core.trajectory import Array, Unroll

S = TypeVar("S", bound=TrainingSettings)
N = TypeVar("N", bound=PolicyNetwork)

Replay = Callable[[int], Unroll | None]
"""Draws that many stored unrolls, uniformly and with replacement, or None if it has none to give for now."""
Stopping = Callable[[], bool]
"""Whether the run has been told to stop. An update of many steps asks between them."""


def no_replay(count: int) -> None:
    return None


def never() -> bool:
    return False


class Buffer(Protocol):
    """Stored experience, which is too large for each checkpoint and is saved at a clean stop."""

    @property
    def layout(self) -> dict[str, Any]:
        """The values that must be the same in a buffer that is to take its contents."""

    def drain(self) -> Iterator[np.ndarray]:
        """Yields its contents, a piece at a time. It may be empty afterwards."""

    def refill(self, pieces: Iterator[np.ndarray]) -> None:
        """Takes what `drain` yielded."""


class Worker(Protocol):
    """Lets one actor train the shared weights from its own copy of the network."""

    def pull(self) -> None:
        """Copies the shared weights into the actor's network."""

    def push(self, unroll: Unroll) -> None:
        """Computes a gradient on the actor's network, and applies it to the shared weights."""


class Workers(Protocol):
    """The workers of a learner whose actors do the learning."""

    def add(self, network: PolicyNetwork) -> Worker: ...

    def start(self, budget_spent: float) -> None:
        """Lets the workers change the shared weights."""

    def pause(self) -> None:
        """Waits for the steps under way, and holds the next ones back until `resume`."""

    def resume(self) -> None: ...

    def stop(self) -> None:
        """Waits for the steps under way, and lets no more begin."""


class Learner(tf.Module):
    """Updates a network from batches. It holds all training state, so a checkpoint of it is complete."""

    warm_up_steps = 0
    """Random steps in each environment that `warm_up` must see before a run's first update."""
    reward_normaliser: RewardNormaliser | None = None
    keeps_replay = False
    """Whether it fills a replay of its own, so that the transport needs none."""
    workers: Workers | None = None
    """If it is set, each actor thread becomes one of them."""
    latest_bonuses: np.ndarray | None = None
    """The weighted bonus [T, B] of the latest fresh batch, which is logged with each episode."""

    def warm_up(self, observations: Array) -> None:
        """Starts the learner's statistics from observations [T, B, ...] of random play."""

    def as_tracked(self, observations: Array) -> Array:
        """Returns what the network's input statistics should see of fresh observations [T, B, ...]."""
        return observations

    def trace(self, blank: Unroll) -> None:
        """Optionally compiles the update while actors start.

        `blank` is one environment's unroll, of zeros.
        """

    def update(
        self, unroll: Unroll, budget_spent: float, replay: Replay = no_replay, is_stopping: Stopping = never
    ) -> Mapping[str, Array]:
        """Learns from a fresh batch, and returns scalars to log."""
        raise NotImplementedError

    def buffers(self) -> Mapping[str, Buffer]:
        """Returns any buffers of its own, by name."""
        return {}

    def close(self) -> None:
        """Frees what the learner holds besides its variables."""


class ReplayNeeds(NamedTuple):
    """The size of the replay buffer that an algorithm asks for."""

    capacity_steps: int
    start_steps: int
    """Replay is not drawn from until it holds this many."""

    def in_unrolls(self, unroll_length: int) -> tuple[int, int]:
        """Returns the capacity and the start as numbers of unrolls."""
        return math.ceil(self.capacity_steps / unroll_length), max(
            1, math.ceil(self.start_steps / unroll_length)
        )


class Passes(NamedTuple):
    """The network passes that learning needs for each step acted. They set the speed limit."""

    training: float
    forward_only: float = 0


class SideNetwork(NamedTuple):
    """A network besides the policy's that learning runs. It takes float32 batches."""

    layers: keras.layers.Layer
    input_shape: tuple[int, ...]
    passes: Passes


def _one_pass(settings: object) -> Passes:
    return Passes(training=1)


def _no_replay_needs(settings: object) -> None:
    return None


def _nothing(*arguments: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Algorithm(Generic[S, N]):
    """Bundles the functions that build an algorithm's network and learner and state its needs.

    They are not lambdas, so that it can be sent to another process.
    """

    name: str
    make_network: Callable[[EnvironmentSpec, S], N]
    make_learner: Callable[[N, S], Learner]
    passes: Callable[[S], Passes] = _one_pass
    replay: Callable[[S], ReplayNeeds | None] = _no_replay_needs
    side_networks: Callable[[EnvironmentSpec, S], Iterable[SideNetwork]] = _nothing
    describe: Callable[[EnvironmentSpec, S, bool], Iterable[str]] = _nothing
    """Lines for start-up to print. The last argument says whether the run is resumed."""
    defaults: S | None = None
    """Its settings before any flag. None stands for those that all algorithms share."""
    reference: str | None = None
    """The module:NAME by which a launcher found it."""
