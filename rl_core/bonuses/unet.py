"""The forward model on pixels: Burda et al. (2018), appendix A.1."""

import math

import keras
import tensorflow as tf

from rl_core.bonuses.networks import ForwardModel, leaky_relu
from rl_core.settings.bonus import BonusSettings
from rl_core.stack import Model

_STRIDE = 3 * 2 * 2

layers = keras.layers


class UNet(Model):
    """Predicts the next picture, flat, from a flat one. The action joins each layer as constant planes."""

    def __init__(self, shape: tuple[int, ...], action_size: int, settings: BonusSettings) -> None:
        super().__init__()
        self._height, self._width, self._channels = shape
        self.down = [
            layers.Conv2D(channels, kernel, stride, "same", activation=leaky_relu)
            for channels, kernel, stride in ((32, 8, 3), (64, 8, 2), (64, 4, 2))
        ]
        size = 64 * math.ceil(self._height / _STRIDE) * math.ceil(self._width / _STRIDE)
        self.middle = ForwardModel(size, action_size, settings)
        self.up = [
            layers.Conv2DTranspose(64, 4, 2, "same", activation=leaky_relu),
            layers.Conv2DTranspose(32, 8, 2, "same", activation=leaky_relu),
            layers.Conv2DTranspose(self._channels, 8, 3, "same"),
        ]
        self(tf.zeros((1, math.prod(shape))), tf.zeros((1, action_size)))

    def call(self, flat: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        def with_planes(maps: tf.Tensor) -> tf.Tensor:
            return tf.concat([maps, tf.tile(actions[:, None, None], (1, *maps.shape[1:3], 1))], -1)

        height, width = self._height, self._width
        margins = [(0, 0), (0, -height % _STRIDE), (0, -width % _STRIDE), (0, 0)]
        maps, skips = tf.pad(tf.reshape(flat, (-1, height, width, self._channels)), margins), []
        for layer in self.down:
            skips.append(maps := layer(with_planes(maps)))
        shape = tuple(maps.shape[1:])
        maps = tf.reshape(self.middle(tf.reshape(maps, (-1, math.prod(shape))), actions), (-1, *shape))
        for layer, skip in zip(self.up, reversed(skips), strict=True):
            maps = layer(with_planes(maps + skip))
        return tf.reshape(maps[:, :height, :width], (-1, flat.shape[1]))
