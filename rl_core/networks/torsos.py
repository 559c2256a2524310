"""Torsos map float32 observations [N, ...], channels last, to features [N, F]."""

import math
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from rl_core.environments.specs import ObservationSpec
from rl_core.errors import InputError
from rl_core.networks.user_torsos import user_torso
from rl_core.settings.training import HALVING_TORSOS, NetworkSettings

layers = keras.layers
Activation = str | Callable[[tf.Tensor], tf.Tensor] | None

NATURE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))

# The smallest height and width that each torso's convolutions leave a pixel of.
_SMALLEST_SIDE = {"tiny": 24, "pooled": 24, "shallow": 20, "nature": 36, "deep": 1}
# Keras widens a truncated normal to make up for the lost tails. The original IMPALA did not.
_TRUNCATED_VARIANCE = 0.87962566103423978**2


def hidden_initializer(scheme: str) -> keras.initializers.Initializer:
    """Returns a new initializer for a hidden layer. Layers that shared one would start alike."""
    if scheme == "orthogonal":
        return keras.initializers.Orthogonal(math.sqrt(2))
    return keras.initializers.VarianceScaling(_TRUNCATED_VARIANCE, "fan_in", "truncated_normal")


def make_torso(settings: NetworkSettings, input_shape: tuple[int, ...]) -> keras.layers.Layer:
    """Builds the torso that `--network` names."""
    name, scheme = settings.network or "mlp", settings.initializer
    if ":" in name:
        return user_torso(name, input_shape)
    if name == "mlp":
        return mlp(settings.mlp_sizes, settings.mlp_activation or "tanh", scheme)
    if name not in HALVING_TORSOS:
        require_images("network", name, _SMALLEST_SIDE[name], input_shape)
    torsos = {"tiny": tiny, "pooled": PooledTorso, "shallow": shallow, "nature": nature, "deep": deep}
    return torsos[name](scheme)


def takes_halved_images(settings: NetworkSettings, spec: ObservationSpec) -> bool:
    """Returns whether the torso takes halved images. If so, it checks them here, at their full size."""
    name = settings.network
    if name not in HALVING_TORSOS or spec.is_halved:
        return False
    require_images("network", name, _SMALLEST_SIDE[name], spec.picture_shape or (math.prod(spec.shape),))
    return True


def require_images(flag: str, name: str, side: int, input_shape: tuple[int, ...]) -> None:
    """Raises an InputError unless the inputs are images of at least `side` × `side` pixels."""
    if len(input_shape) != 3 or min(input_shape[:2]) < side:
        raise InputError(
            f"--{flag}={name} needs images{f' of at least {side}×{side}' if side > 1 else ''}, but the "
            f"observations have shape {input_shape}. Use --{flag}=mlp, or start from default.flags."
        )


def mlp(sizes: Sequence[int], activation: Activation, scheme: str) -> keras.layers.Layer:
    return keras.Sequential([layers.Flatten(), *(_dense(size, activation, scheme) for size in sizes)])


def tiny(scheme: str) -> keras.layers.Layer:
    """Builds a small torso, from no paper.

    It takes halved images, so that a CPU can afford to replay them.
    """
    first = MotionConvolution(16, 6, 3, activation="relu", kernel_initializer=hidden_initializer(scheme))
    return keras.Sequential([first, strided([(32, 3, 2)], [256], scheme)])


class PooledTorso(keras.layers.Layer):
    """A small torso for halved images, from no paper.

    Most of its features are maxima over the whole image, so what it learns about an object in one place
    holds in every other. A narrow map beside them tells where things are.
    """

    def __init__(self, scheme: str) -> None:
        super().__init__()
        self.trunk = keras.Sequential(
            [
                MotionConvolution(24, 6, 3, activation="relu", kernel_initializer=hidden_initializer(scheme)),
                _same_convolution(32, "relu", scheme),
                layers.MaxPool2D(3, strides=2),
                _same_convolution(48, "relu", scheme),
            ]
        )
        self.anywhere = keras.Sequential([_same_convolution(96, "relu", scheme), layers.GlobalMaxPool2D()])
        self.places = strided([(8, 1, 1)], [], scheme)
        self.dense = _dense(256, "relu", scheme)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        maps = self.trunk(images)
        return self.dense(tf.concat([self.anywhere(maps), self.places(maps)], axis=-1))


class MotionConvolution(keras.layers.Conv2D):
    """Convolves 4·(x − x̄) + x̄/2, where x̄ is a pixel's mean over its channels.

    In a frame stack, x − x̄ is what moves: a few pixels, which the still ones would drown.
    """

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        # The sums are the same if the kernel is weighted, and it is far smaller than the images.
        mean = tf.reduce_mean(kernel, axis=2, keepdims=True)
        return super().convolution_op(inputs, 4 * (kernel - mean) + mean / 2)


def shallow(scheme: str) -> keras.layers.Layer:
    """Builds the small network of the IMPALA paper's Figure 3."""
    return strided([(16, 8, 4), (32, 4, 2)], [256], scheme)


def nature(scheme: str) -> keras.layers.Layer:
    """Builds the DQN network (Mnih et al., 2015), which ACER uses and IMPALA's Atari tables call shallow."""
    return strided(NATURE_CONVOLUTIONS, [512], scheme)


def deep(scheme: str) -> keras.layers.Layer:
    """Builds the 15-convolution residual network of the IMPALA paper's Figure 3."""
    stack = []
    for channels in (16, 32, 32):
        stack += [
            _same_convolution(channels, None, scheme),
            layers.MaxPool2D(3, strides=2, padding="same"),
            ResidualBlock(channels, scheme),
            ResidualBlock(channels, scheme),
        ]
    return keras.Sequential([*stack, layers.ReLU(), layers.Flatten(), _dense(256, "relu", scheme)])


class ResidualBlock(keras.layers.Layer):
    """A residual block: y = x + conv(relu(conv(relu(x))))."""

    def __init__(self, channels: int, scheme: str) -> None:
        super().__init__()
        self.first = _same_convolution(channels, "relu", scheme)
        self.second = _same_convolution(channels, None, scheme)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return inputs + self.second(self.first(tf.nn.relu(inputs)))


def strided(
    convolutions: Sequence[tuple[int, int, int]],
    widths: Sequence[int],
    scheme: str,
    activation: Activation = "relu",
) -> keras.layers.Layer:
    """Builds convolutions, each given as (channels, kernel, stride), then dense layers."""
    stack = [
        layers.Conv2D(
            channels, kernel, stride, activation=activation, kernel_initializer=hidden_initializer(scheme)
        )
        for channels, kernel, stride in convolutions
    ]
    return keras.Sequential([*stack, mlp(widths, activation, scheme)])


def _same_convolution(channels: int, activation: str | None, scheme: str) -> keras.layers.Layer:
    initializer = hidden_initializer(scheme)
    return layers.Conv2D(channels, 3, padding="same", activation=activation, kernel_initializer=initializer)


def _dense(size: int, activation: Activation, scheme: str) -> keras.layers.Layer:
    return layers.Dense(size, activation, kernel_initializer=hidden_initializer(scheme))
