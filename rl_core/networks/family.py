"""Lets one network hold a family of policies, as in NGU (Badia et al., 2020)."""

import keras
import tensorflow as tf

from rl_core.networks.body import Features
from rl_core.networks.torsos import hidden_initializer
from rl_core.stack import Layer


class ArmBranch(keras.layers.Layer):
    """Maps features h, with an arm's code joined to them, to h + relu(dense([h, code]))."""

    def __init__(self, arms: int, scheme: str) -> None:
        super().__init__()
        self._arms, self._scheme = arms, scheme

    def build(self, input_shape: tf.TensorShape) -> None:
        initializer = hidden_initializer(self._scheme)
        self.dense = keras.layers.Dense(input_shape[-1] - self._arms, "relu", kernel_initializer=initializer)

    def call(self, joined: tf.Tensor) -> tf.Tensor:
        return joined[..., : -self._arms] + self.dense(joined)


class FamilyLayer(Layer):
    """Makes the features depend on an arm.

    It also holds what the learner's bandit has decided, which so reaches actors and exports with the weights.
    """

    def __init__(self, arms: int, scheme: str) -> None:
        super().__init__()
        self.arms = arms
        self.policy_branch, self.critic_branch = ArmBranch(arms, scheme), ArmBranch(arms, scheme)
        self.probabilities = self.new_variable("probabilities", (arms,), 1 / arms)
        self.best_arm = self.new_variable("best_arm", (), 0)

    def condition(self, features: Features, arms: tf.Tensor | None) -> Features:
        """Returns the features under `arms` [T, B], or else under the best arm."""
        if arms is None:
            arms = self.best_arm + tf.zeros_like(features.policy[..., 0])
        codes = tf.one_hot(tf.cast(arms, tf.int32), self.arms)
        return Features(
            self.policy_branch(tf.concat([features.policy, codes], -1)),
            self.critic_branch(tf.concat([features.critic, codes], -1)),
        )
