"""Divides rewards by the running deviation of the discounted return."""

import collections

import numpy as np
import tensorflow as tf

from rl_core.networks.encoder import RunningMoments
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.compiled import Compiled
from rl_core.ops.replicas import HOST
from rl_core.ops.rewards import clipped_rewards
from rl_core.settings.training import RewardSettings
from rl_core.trajectory import LAST, Array, Unroll

_PRIOR_COUNT, _LEAST_VARIANCE, _CLIP = 1e-4, 1e-8, 10.0


class RewardNormaliser(tf.Module):
    """Normalises rewards when it is called. Each fresh batch must go to `observe` once."""

    def __init__(self, settings: RewardSettings) -> None:
        super().__init__()
        self._settings, self._returns = settings, DiscountedReturns(settings.discount)
        self.moments = RunningMoments((), _PRIOR_COUNT)
        self._compiled_observe = Compiled(self._observe, serial=True)

    def __call__(self, rewards: tf.Tensor) -> tf.Tensor:
        deviation = tf.cast(tf.sqrt(self.moments.variance + _LEAST_VARIANCE), tf.float32)
        return tf.clip_by_value(rewards / deviation, -_CLIP, _CLIP)

    def observe(self, unroll: Unroll) -> None:
        """Adds an unroll's returns to the statistics. Without `env_id`, each column is an environment."""
        steps = unroll.steps
        env_ids = tf.range(tf.shape(steps.reward)[1]) if unroll.env_id is None else unroll.env_id
        self._compiled_observe(steps.reward, steps.step_type, env_ids)

    def _observe(self, rewards: Array, step_types: Array, env_ids: Array) -> None:
        arguments = [clipped_rewards(rewards[1:], self._settings), step_types[:-1] != LAST, env_ids]
        with tf.device(HOST):
            returns = tf.numpy_function(self._returns.advance, arguments, tf.float64)
        self.moments.update(tf.reshape(returns, [-1]))


class DiscountedReturns:
    """Keeps R ← γ·R + r for each environment, forwards in time, and from 0 in each episode."""

    def __init__(self, discount: float) -> None:
        self._discount = discount
        self._carried: dict[int, float] = collections.defaultdict(float)

    def advance(self, rewards: np.ndarray, valid: np.ndarray, env_ids: np.ndarray) -> np.ndarray:
        """Returns R after each valid transition of [T, B]. An environment's columns must be in order."""
        decays = self._discount * valid
        sums, kept = np.array(rewards * valid, np.float64), np.cumprod(decays, 0)
        for row in range(1, len(sums)):
            sums[row] += decays[row] * sums[row - 1]
        # One environment may have several columns, so what each starts from is found in turn.
        starts = np.zeros(len(env_ids))
        for column, env_id in enumerate(env_ids.tolist()):
            starts[column] = self._carried[env_id]
            self._carried[env_id] = sums[-1, column] + kept[-1, column] * starts[column]
        return (sums + kept * starts)[valid] if valid.any() else np.zeros(1)


def reward_normaliser(network: PolicyNetwork, settings: RewardSettings) -> RewardNormaliser | None:
    """Returns a normaliser on the network's devices, or None without `--normalise_rewards`."""
    with network.scope():
        return RewardNormaliser(settings) if settings.normalise_rewards else None
