"""The policy network: Table 5 of the thesis, and the original's two forms."""

import keras
import tensorflow as tf

from rl_core.environments.specs import ActionSpec, EnvironmentSpec
from rl_core.networks import torsos
from rl_core.networks.body import BodyParts
from rl_core.networks.heads import PolicyHead, linear_head
from rl_core.networks.policy_network import NetworkOutput, PolicyNetwork
from rl_core.networks.recurrent import recur
from rl_core.settings.training import NetworkSettings
from rl_core.stack import Layer
from rl_core.trajectory import Step
from rnd_tf.losses import Streams

# The third convolution's kernel, and the smallest image that it leaves a pixel of.
_OWN_TORSOS = {"thesis": (3, 36), "original": (4, 44)}


def _make_torso(settings: NetworkSettings, input_shape: tuple[int, ...]) -> keras.layers.Layer:
    if settings.network not in _OWN_TORSOS:
        return torsos.make_torso(settings, input_shape)
    kernel, side = _OWN_TORSOS[settings.network]
    torsos.require_images("network", settings.network, side, input_shape)
    widths = [256] if settings.recurrent else [256, 448]
    return torsos.strided([(32, 8, 4), (64, 4, 2), (64, kernel, 1)], widths, settings.initializer)


class GruCore(Layer):
    """Runs the original's GRU, which sees the features alone and resets before its matrix product."""

    def __init__(self, size: int, actions: ActionSpec) -> None:
        super().__init__()
        self.cell = keras.layers.GRUCell(size, reset_after=False, kernel_initializer="orthogonal")
        self.state_size = size

    def call(self, features: tf.Tensor, steps: Step, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        states = recur(lambda row, before: self.cell(row, [before])[0], features, steps, state)
        return states, states[-1]


class Branch(keras.layers.Layer):
    """Applies a residual layer: h + relu(dense(h))."""

    def build(self, input_shape: tf.TensorShape) -> None:
        initializer = keras.initializers.Orthogonal(0.1)
        self.dense = keras.layers.Dense(input_shape[-1], "relu", kernel_initializer=initializer)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return features + self.dense(features)


class RndNetwork(PolicyNetwork):
    """Computes the policy, and the extrinsic and intrinsic values.

    One branch feeds the policy, and another both values. Its `value` is the extrinsic one.
    """

    def __init__(self, spec: EnvironmentSpec, settings: NetworkSettings, arms: int = 1) -> None:
        super().__init__(spec, settings, BodyParts(_make_torso, GruCore), arms)
        self.policy_branch, self.critic_branch = Branch(), Branch()
        self.policy_head = PolicyHead(spec.action, settings.initializer)
        self.extrinsic_head = linear_head(1, settings.initializer)
        self.intrinsic_head = linear_head(1, settings.initializer)
        self.create_variables()

    def call(self, steps: Step, state: tf.Tensor, arms: tf.Tensor | None = None) -> NetworkOutput:
        return (self.with_values(steps, state) if arms is None else self.with_values(steps, state, arms))[0]

    def with_values(
        self, steps: Step, state: tf.Tensor, arms: tf.Tensor | None = None
    ) -> tuple[NetworkOutput, Streams]:
        """Returns the network's output, and the values of both heads."""
        features, state = self.body(steps, state)
        if self.family:
            features = self.family.condition(features, arms)
        critic = self.critic_branch(features.critic)
        values = Streams(self.extrinsic_head(critic)[..., 0], self.intrinsic_head(critic)[..., 0])
        policy = self.body.masked(self.policy_head(self.policy_branch(features.policy)), steps)
        return NetworkOutput(policy, values.extrinsic, state), values
