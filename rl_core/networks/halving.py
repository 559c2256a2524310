"""Halves the height and width of images, for the `tiny` network."""

import tensorflow as tf

from rl_core.environments.specs import ObservationSpec


def halved_shape(spec: ObservationSpec) -> tuple[int, ...]:
    first = int(spec.channels_first)
    return tuple(size // 2 if first <= axis < first + 2 else size for axis, size in enumerate(spec.shape))


def halved(spec: ObservationSpec, images: tf.Tensor) -> tf.Tensor:
    """The float32 mean of each 2×2 pixels of [N, ...] images. An odd last row or column is dropped."""
    first, shape = int(spec.channels_first), halved_shape(spec)
    before, (height, width), after = shape[:first], shape[first : first + 2], shape[first + 2 :]
    if spec.shape[first : first + 2] != (2 * height, 2 * width):
        images = images[(slice(None),) * (1 + first) + (slice(2 * height), slice(2 * width))]
    # Exports have no fixed batch size. They keep the plain route, whose ops every runtime has.
    if images.dtype == tf.uint8 and not after and not width % 2 and images.shape[0]:
        return tf.cast(tf.reshape(_byte_sums(images, width), (-1, *shape)), tf.float32) * 0.25
    squares = tf.reshape(tf.cast(images, tf.float32), (-1, 2, width, 2, *after))
    return tf.reshape(tf.reduce_mean(squares, [1, 3]), (-1, *before, height, width, *after))


def _byte_sums(images: tf.Tensor, width: int) -> tf.Tensor:
    """Reads two neighbours as one 16-bit word. That is several times faster than a sum of floats."""
    words = tf.bitcast(tf.reshape(images, (-1, 2, width // 2, 2, 2)), tf.uint16)
    # TensorFlow adds int32 in vectors, but not uint16. No sum is over 1,020, so none carries into the next.
    left = tf.bitcast(tf.bitwise.bitwise_and(words, 255), tf.int32)
    right = tf.bitcast(tf.bitwise.right_shift(words, 8), tf.int32)
    upper, lower = tf.unstack(left + right, axis=1)
    return tf.bitcast(upper + lower, tf.uint16)
