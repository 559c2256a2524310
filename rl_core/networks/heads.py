"""Linear heads, and the policy head of IMPALA and PPO."""

import keras
import tensorflow as tf

from rl_core.environments.action_specs import ActionSpec, BoxActions, NestedActions
from rl_core.networks.actions import bounded_mean
from rl_core.networks.torsos import hidden_initializer
from rl_core.stack import Layer


class PolicyHead(Layer):
    """Maps features to logits, or to a Gaussian's mean. One learnt deviation serves all states."""

    def __init__(self, actions: ActionSpec, scheme: str) -> None:
        super().__init__()
        self._actions = actions
        if isinstance(actions, NestedActions):
            self.parts = [PolicyHead(part.spec, scheme) for part in actions.parts]
        elif isinstance(actions, BoxActions):
            self.linear = linear_head(actions.size, scheme)
            self.log_stddev = self.new_variable("log_stddev", (actions.size,), 0, trainable=True)
        else:
            self.linear = linear_head(actions.parameter_size, scheme)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        if isinstance(self._actions, NestedActions):
            return tf.concat([head(features) for head in self.parts], axis=-1)
        if not isinstance(self._actions, BoxActions):
            return self.linear(features)
        mean = bounded_mean(self._actions, self.linear(features))
        return tf.concat([mean, tf.zeros_like(mean) + self.log_stddev], axis=-1)


def linear_head(size: int, scheme: str) -> keras.layers.Dense:
    """Returns a dense output layer, initialised as the `--initializer` value `scheme` says."""
    initializer = (
        keras.initializers.Orthogonal(0.01) if scheme == "orthogonal" else hidden_initializer(scheme)
    )
    return keras.layers.Dense(size, kernel_initializer=initializer)
