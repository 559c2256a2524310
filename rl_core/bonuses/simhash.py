"""Counts of hashed observations: Tang et al. (2017), equations 1 and 2."""

import keras
import numpy as np
import tensorflow as tf

from rl_core.bonuses import encoders
from rl_core.bonuses.autoencoder import CODE_SIZE, SIDE, BinaryAutoencoder
from rl_core.bonuses.count_table import digests
from rl_core.bonuses.counts import Counts

_PICTURE_BITS, _VECTOR_BITS, _LEARNT_BITS = 256, 32, 64


def sign_bits(projection: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
    """Returns the bits [A·g ≥ 0] of codes g [N, D], for A [k, D]."""
    return tf.matmul(codes, projection, transpose_b=True) >= 0


class SimHash(Counts):
    """Counts the signs of a fixed random projection of a code g, so that similar observations share a count.

    The static g is a picture at 52×52 within ±1, or a standardised vector. The learnt g is an autoencoder's.
    """

    picture_rate = 3e-4

    def _build(self) -> None:
        super()._build()
        self.encoder = encoders.scaled(self._spec, side=SIDE)
        self._is_pixel = encoders.pixel_mask(self.encoder)
        bits, size = _PICTURE_BITS if self._spec.is_image else _VECTOR_BITS, len(self._is_pixel) + 1
        if self._settings.simhash_code == "learnt":
            self.frame_model = self.autoencoder = BinaryAutoencoder(
                self._spec, self.encoder, self._settings, self._adam()
            )
            bits, size = _LEARNT_BITS, CODE_SIZE
        normal = keras.initializers.RandomNormal(stddev=1.0)
        self.projection = tf.Variable(normal((self._settings.simhash_bits or bits, size)), trainable=False)
        self._compiled_bits = self._compiled(lambda batch: sign_bits(self.projection, self._codes(batch)))

    def keys(self, observations: np.ndarray) -> np.ndarray:
        return digests(np.packbits(self._compiled_bits(observations).numpy(), axis=1))

    def _codes(self, observations: tf.Tensor) -> tf.Tensor:
        assert self.encoder is not None
        inputs = self.encoder(observations)
        if self.frame_model:
            return 2 * tf.round(self.autoencoder.code(inputs)) - 1
        flat = tf.reshape(inputs, (-1, len(self._is_pixel)))
        # Without a constant, the signs would tell a vector's direction and nothing of its length.
        constant = tf.ones_like(flat[:, :1]) * float(not self._spec.is_image)
        return tf.concat([tf.where(self._is_pixel, 2 * flat - 1, flat), constant], 1)
