"""The small networks that bonuses are made of."""

from collections.abc import Callable

import keras
import tensorflow as tf

from rl_core.environments.action_specs import ActionSpec, parts_of
from rl_core.environments.specs import ObservationSpec
from rl_core.networks import torsos
from rl_core.networks.encoder import Encoder, NestEncoder
from rl_core.networks.nest_torsos import PicturesAndRest
from rl_core.settings.bonus import BonusSettings
from rl_core.stack import Model

Dense = keras.layers.Dense


def leaky_relu(inputs: tf.Tensor) -> tf.Tensor:
    return tf.nn.leaky_relu(inputs, alpha=0.2)


def bonus_torso(
    spec: ObservationSpec,
    encoder: Encoder,
    settings: BonusSettings,
    activation: torsos.Activation = leaky_relu,
    convolutions: Callable[[], keras.layers.Layer] | None = None,
) -> keras.layers.Layer:
    """Builds convolutions for each picture, by default DQN's, and dense layers for all else."""
    is_picture = [leaf.spec.is_image for leaf in spec.inputs]

    def for_picture(shape: tuple[int, ...]) -> keras.layers.Layer:
        torsos.require_images("bonus_network", "conv", 1 if convolutions else 36, shape)
        if convolutions:
            return convolutions()
        return torsos.strided(torsos.NATURE_CONVOLUTIONS, [], "orthogonal", activation)

    def dense() -> keras.layers.Layer:
        return torsos.mlp(settings.bonus_sizes, activation, "orthogonal")

    if (settings.bonus_network or ("conv" if spec.is_image else "mlp")) == "mlp":
        return dense()
    if isinstance(encoder, NestEncoder) and any(is_picture):
        return PicturesAndRest(encoder.leaf_shapes, is_picture, for_picture, dense)
    return for_picture(encoder.encoded_shape)


def feature_network(
    spec: ObservationSpec,
    encoder: Encoder,
    settings: BonusSettings,
    size: int,
    activation: str | None = None,
) -> keras.Model:
    """Builds φ: a torso and `size` outputs. Without an `activation`, those are linear and the torso leaky."""
    torso = bonus_torso(spec, encoder, settings, activation or leaky_relu)
    output = torsos.mlp([size], activation, "orthogonal")
    return keras.Sequential([keras.Input(encoder.encoded_shape), torso, output])


def two_layers(inputs: int, hidden: int, outputs: int) -> keras.Model:
    return keras.Sequential([keras.Input((inputs,)), Dense(hidden, "relu"), Dense(outputs)])


class ForwardModel(Model):
    """Predicts the next features with residual blocks. The action joins every layer's input."""

    def __init__(self, size: int, action_size: int, settings: BonusSettings) -> None:
        super().__init__()
        width, blocks = settings.dynamics_width, range(settings.dynamics_blocks)
        self.first = Dense(width, leaky_relu)
        self.inner = [Dense(width, leaky_relu) for _ in blocks]
        self.outer = [Dense(width) for _ in blocks]
        self.last = Dense(size)
        self(tf.zeros((1, size)), tf.zeros((1, action_size)))

    def call(self, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        def through(layer: keras.layers.Layer, inputs: tf.Tensor) -> tf.Tensor:
            return layer(tf.concat([inputs, actions], 1))

        hidden = through(self.first, features)
        for inner, outer in zip(self.inner, self.outer, strict=True):
            hidden += through(outer, through(inner, hidden))
        return through(self.last, hidden)


def action_losses(spec: ActionSpec, predictions: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
    """Returns the choices' cross-entropy plus half the Boxes' squared error, for embedded actions."""
    entries = [
        (size, bool(part.spec.counts))
        for part in parts_of(spec)
        for size in part.spec.counts or part.spec.shape
    ]
    sizes, losses = [size for size, _ in entries], []
    pieces = zip(entries, tf.split(predictions, sizes, 1), tf.split(actions, sizes, 1), strict=True)
    for (_, is_choice), predicted, taken in pieces:
        terms = -taken * tf.nn.log_softmax(predicted) if is_choice else 0.5 * tf.square(predicted - taken)
        losses.append(tf.reduce_sum(terms, 1))
    return tf.add_n(losses)
