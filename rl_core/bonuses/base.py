"""The interface of an exploration bonus."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np
import tensorflow as tf

from rl_core.trajectory import Array


class Batch(NamedTuple):
    """T transitions of B unrolls, as NumPy arrays [T, B, ...] in the environment's own units and nests."""

    observations: Any
    actions: Any
    next_observations: Any
    starts_episode: np.ndarray
    """Whether `observations` is an episode's first."""
    valid: np.ndarray
    """False on the row from an episode's last observation to the next one's first, which had no action."""
    env_ids: np.ndarray
    """[B]. An environment may have several columns, and then the earlier play comes first."""


class FrameModel(Protocol):
    """A model that trains on single frames, which a sampler can therefore choose."""

    def errors(self, observations: Array) -> np.ndarray:
        """Returns the error of each frame [N, ...], and changes nothing."""

    def descend(
        self, observations: Array, budget_spent: float = 0.0, weights: Array = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes one gradient step on frames [N, ...]. Returns their errors before it, and the loss.

        Only `--sampler=laber` passes `weights` [N], which multiply each frame's loss.
        """


class Bonus(tf.Module):
    """An intrinsic reward. A subclass needs only `rewards`.

    Checkpoints hold the variables, layers and modules that `__init__` stores in attributes.
    """

    scaling = "none"
    """The default of `--bonus_scaling`."""
    coefficient = 1.0
    """The value of `--intrinsic_coefficient=auto`."""
    added_coefficient: float | None = None
    """That value where the bonus is added to the reward, if it differs."""
    is_episodic = False
    """Whether a new episode refills it. PPO then cuts its return there, so that dying does not pay."""
    needs_warm_up = False
    """Whether `warm_up` is to see `--warm_up_steps` of random play before a run's first update."""
    frame_model: FrameModel | None = None
    """If it is set, a run trains it on the frames that `--sampler` draws."""

    def __init__(
        self, observation_space: gymnasium.Space | None = None, action_space: gymnasium.Space | None = None
    ) -> None:
        super().__init__()
        self.observation_space, self.action_space = observation_space, action_space

    def warm_up(self, observations: Any) -> None:
        """Starts its statistics from observations [T, B, ...] of random play."""

    def rewards(self, batch: Batch) -> Array:
        """Returns the bonus [T, B]. Each fresh unroll comes here once, in order for each environment."""
        raise NotImplementedError

    def train(self, batch: Batch) -> Mapping[str, Array] | None:
        """Learns from a batch that `rewards` has seen, or from some of its columns. It may return metrics."""

    def metrics(self) -> Mapping[str, float]:
        """Returns scalars to log about the latest call of `rewards`."""
        return {}
