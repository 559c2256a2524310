"""Faster routes through a torso on the CPU. Each gives the plain route's result, but for rounding.

- `through_blocks` runs the first convolution of Atari's frame stacks after space-to-depth.
- `halved` halves images in integers, for the `tiny` and `pooled` networks.
- `in_shards` spreads a batch over cores.
"""

import itertools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from rl_core.environments.specs import ObservationSpec

_SIDE = 4


def suits_blocks(spec: ObservationSpec, torso: keras.layers.Layer) -> bool:
    """Returns whether `through_blocks` can run this torso on these observations."""
    first: Any = torso.layers[0] if isinstance(torso, keras.Sequential) else None
    return (
        spec.is_frame_stack
        and spec.divisor == 255
        and not any(length % _SIDE for length in spec.shape[1:])
        and type(first) is keras.layers.Conv2D
        and (first.kernel_size, first.strides, first.padding) == ((2 * _SIDE,) * 2, (_SIDE,) * 2, "valid")
        and first.compute_dtype == "float32"
        and (first.use_bias, first.groups, first.activity_regularizer) == (True, 1, None)
    )


def through_blocks(
    torsos: list[keras.Sequential], stacks: tf.Tensor, centre_and_scale: tuple[tf.Tensor, tf.Tensor] | None
) -> list[tf.Tensor]:
    """Returns each torso's features of byte `stacks`, which are standardised, or else divided by 255.

    Cut into blocks of 4×4 pixels, a stack is a 21×21 image of 64 channels, and an 8×8 convolution with a
    stride of 4 is 2×2 with a stride of 1. The sums are the same. But the pixels are rearranged as bytes, four
    at a time, where the plain route transposes floats, and there are channels enough to fill the CPU's
    vectors.
    """
    blocks, kernel_scale = tf.cast(_byte_blocks(stacks), tf.float32), 1 / 255
    if centre_and_scale is not None:
        centre, scale = centre_and_scale
        blocks, kernel_scale = (blocks - _blocks(centre[None])) * _blocks(scale[None]), 1
    outputs = []
    for torso in torsos:
        first, *rest = torso.layers
        channels, filters = first.kernel.shape[2:]
        kernel = tf.reshape(first.kernel * kernel_scale, (2, _SIDE, 2, _SIDE, channels, filters))
        kernel = tf.reshape(tf.transpose(kernel, [0, 2, 4, 1, 3, 5]), (2, 2, -1, filters))
        features = first.activation(tf.nn.bias_add(tf.nn.conv2d(blocks, kernel, 1, "VALID"), first.bias))
        for layer in rest:
            features = layer(features)
        outputs.append(features)
    return outputs


def _blocks(stacks: tf.Tensor, width: int = _SIDE) -> tf.Tensor:
    """Rearranges [N, C, H, W] to [N, H/4, W/width, C·4·width]."""
    _, channels, height, length = stacks.shape
    split = tf.reshape(stacks, (-1, channels, height // _SIDE, _SIDE, length // width, width))
    moved = tf.transpose(split, [0, 2, 4, 1, 3, 5])
    return tf.reshape(moved, (-1, height // _SIDE, length // width, channels * _SIDE * width))


def _byte_blocks(stacks: tf.Tensor) -> tf.Tensor:
    words = tf.bitcast(tf.reshape(stacks, (*stacks.shape[:-1], -1, _SIDE)), tf.uint32)
    moved = _blocks(words, width=1)
    return tf.reshape(tf.bitcast(moved, tf.uint8), (*moved.shape[:-1], -1))


def halved_shape(spec: ObservationSpec) -> tuple[int, ...]:
    first = int(spec.channels_first)
    return tuple(size // 2 if first <= axis < first + 2 else size for axis, size in enumerate(spec.shape))


def halved(spec: ObservationSpec, images: tf.Tensor) -> tf.Tensor:
    """Returns the float32 mean of each 2×2 pixels of [N, ...] images.

    An odd last row or column is dropped.
    """
    first, shape = int(spec.channels_first), halved_shape(spec)
    before, (height, width), after = shape[:first], shape[first : first + 2], shape[first + 2 :]
    if spec.shape[first : first + 2] != (2 * height, 2 * width):
        images = images[(slice(None),) * (1 + first) + (slice(2 * height), slice(2 * width))]
    # Exports have no fixed batch size. They keep the plain route, whose ops every runtime has.
    if images.dtype == tf.uint8 and not after and not width % 2 and images.shape[0]:
        return tf.cast(tf.reshape(_byte_sums(images, width), (-1, *shape)), tf.float32) * 0.25
    squares = tf.reshape(tf.cast(images, tf.float32), (-1, 2, width, 2, *after))
    return tf.reshape(tf.reduce_mean(squares, [1, 3]), (-1, *before, height, width, *after))


def from_served(spec: ObservationSpec, observations: tf.Tensor) -> tf.Tensor:
    """Turns a batch of `spec.served` into the very bytes that an actor would have seen, if it is one."""
    if not spec.is_halved or observations.shape[1:] == spec.shape:
        return observations
    return tf.cast(tf.floor(halved(spec.served, observations) + 0.5), tf.uint8)


def _byte_sums(images: tf.Tensor, width: int) -> tf.Tensor:
    """Sums each 2×2 pixels, reading two neighbours as one 16-bit word: several times faster than floats."""
    words = tf.bitcast(tf.reshape(images, (-1, 2, width // 2, 2, 2)), tf.uint16)
    # TensorFlow adds uint32 in vectors, but not uint16, and would send int32 from a GPU to the host.
    # No sum is over 1,020, so none carries into the next.
    left = tf.bitcast(tf.bitwise.bitwise_and(words, 255), tf.uint32)
    right = tf.bitcast(tf.bitwise.right_shift(words, 8), tf.uint32)
    rows = left + right
    return tf.bitcast(rows[:, 0] + rows[:, 1], tf.uint16)


def in_shards(function: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor, shards: int) -> tf.Tensor:
    """Computes `function(batch)` in shards that a graph runs in parallel. It must treat each row alone.

    Threads that share one convolution spend much of their time waiting for each other. These do not.
    """
    if shards == 1:
        return function(batch)
    size = tf.shape(batch)[0] if batch.shape[0] is None else batch.shape[0]
    edges = [index * size // shards for index in range(shards + 1)]
    # Convolutions refuse an empty batch, so an empty piece borrows a row and drops its result.
    return tf.concat(
        [
            function(batch[start : start + _at_least_one(end - start)])[: end - start]
            for start, end in itertools.pairwise(edges)
        ],
        axis=0,
    )


def _at_least_one(count: int | tf.Tensor) -> int | tf.Tensor:
    return max(count, 1) if isinstance(count, int) else tf.maximum(count, 1)
