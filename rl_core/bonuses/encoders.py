"""The forms in which bonuses read observations. Statistics stay as the warm-up left them."""

import tensorflow as tf

from rl_core.environments.specs import ObservationSpec
from rl_core.networks.encoder import Encoder, ObservationEncoder, Standardisation, make_encoder

_VECTOR_CLIP, _LEAST_DEVIATION = 10.0, 1e-6


class Standardised(ObservationEncoder):
    """Subtracts each element's mean, and divides by its deviation, or by 1 if it never moved.

    The elements of a picture, a board or a one-hot code share the mean of their deviations, as in Burda et
    al. (2018). Most of them hardly move, and would otherwise swamp the rest when they do.
    """

    def __init__(self, spec: ObservationSpec, halves: bool = False) -> None:
        is_shared = spec.is_categorical or spec.picture_shape is not None
        super().__init__(spec, Standardisation(0.0, None if is_shared else _VECTOR_CLIP), halves)
        self._is_shared = is_shared

    def update_statistics(self, observations: tf.Tensor) -> None:
        super().update_statistics(observations)
        assert self.moments is not None
        deviation = tf.cast(tf.sqrt(self.moments.variance), tf.float32)
        if self._is_shared:
            deviation = tf.reduce_mean(deviation) * tf.ones_like(deviation)
        self.scale.assign(1 / tf.where(deviation > _LEAST_DEVIATION, deviation, 1.0))


class Scaled(ObservationEncoder):
    """Maps a picture to values from 0 to 1, and shrinks it by area to at most `side` × `side`."""

    _size: tuple[int, int] | None = None

    def __init__(self, spec: ObservationSpec, halves: bool = False, side: int | None = None) -> None:
        assert spec.picture_shape
        halves |= side is not None and min(spec.picture_shape[:2]) >= 2 * side  # It is the faster kernel.
        super().__init__(spec, None, halves)
        height, width, channels = self.encoded_shape
        if side is not None and max(height, width) > side:
            self._size = (min(height, side), min(width, side))
            self.encoded_shape = (*self._size, channels)

    def call(self, observations: tf.Tensor) -> tf.Tensor:
        pictures = super().call(observations)
        return tf.image.resize(pictures, self._size, "area") if self._size else pictures

    def update_statistics(self, observations: tf.Tensor) -> None:
        pass


def standardised(spec: ObservationSpec, halves: bool = False) -> Encoder:
    """Returns an encoder that standardises every leaf."""
    return make_encoder(spec, lambda leaf: Standardised(leaf, halves and leaf.is_image))


def scaled(spec: ObservationSpec, halves: bool = False, side: int | None = None) -> Encoder:
    """Returns an encoder that scales pictures, and standardises every other leaf."""
    return make_encoder(
        spec, lambda leaf: Scaled(leaf, halves, side) if leaf.is_image else Standardised(leaf)
    )


def leaf_encoders(encoder: Encoder) -> list[ObservationEncoder]:
    return [encoder] if isinstance(encoder, ObservationEncoder) else encoder.encoders


def pixel_mask(encoder: Encoder) -> tf.Tensor:
    """Returns which elements of a `scaled` encoder's flat output are pixels."""
    leaves = leaf_encoders(encoder)
    masks = [tf.fill(leaf.encoded_shape, isinstance(leaf, Scaled)) for leaf in leaves]
    return tf.concat([tf.reshape(mask, [-1]) for mask in masks], 0)
