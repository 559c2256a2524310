"""Linear heads, and the policy head of IMPALA and PPO."""

import tensorflow as tf

from rl_core.environments.specs import ActionSpec, DiscreteActions
from rl_core.networks.actions import bounded_mean
from rl_core.networks.torsos import hidden_initializer


class PolicyHead(tf.keras.layers.Layer):
    """Maps features to logits, or to a Gaussian's mean. One learnt deviation serves all states."""

    def __init__(self, actions: ActionSpec, scheme: str) -> None:
        super().__init__()
        self._actions = actions
        if isinstance(actions, DiscreteActions):
            self.linear = linear_head(actions.count, scheme)
        else:
            self.linear = linear_head(actions.size, scheme)
            self.log_stddev = tf.Variable(tf.zeros(actions.size))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        if isinstance(self._actions, DiscreteActions):
            return self.linear(features)
        mean = bounded_mean(self._actions, self.linear(features))
        return tf.concat([mean, tf.zeros_like(mean) + self.log_stddev], axis=-1)


def linear_head(size: int, scheme: str) -> tf.keras.layers.Dense:
    """Returns a dense output layer, initialised as the `--initializer` value `scheme` says."""
    initializer = (
        tf.keras.initializers.Orthogonal(0.01) if scheme == "orthogonal" else hidden_initializer(scheme)
    )
    return tf.keras.layers.Dense(size, kernel_initializer=initializer)
