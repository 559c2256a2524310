"""A faster route from Atari's frame stacks through a first convolution of 8×8 with a stride of 4.

Cut into blocks of 4×4 pixels, a stack is a 21×21 image of 64 channels, and the convolution is 2×2 with a
stride of 1. The sums are the same. But the pixels are rearranged as bytes, four at a time, where the plain
route transposes floats, and the convolution has channels enough to fill the CPU's vectors.
"""

import tensorflow as tf

from rl_core.environments.specs import ObservationSpec
from rl_core.networks.inputs import ObservationEncoder

_SIDE = 4


def suits_blocks(spec: ObservationSpec, torso: tf.keras.layers.Layer) -> bool:
    first = torso.layers[0] if isinstance(torso, tf.keras.Sequential) else None
    return (
        spec.is_frame_stack
        and spec.is_pixels
        and not any(length % _SIDE for length in spec.shape[1:])
        and type(first) is tf.keras.layers.Conv2D
        and (first.kernel_size, first.strides, first.padding) == ((2 * _SIDE,) * 2, (_SIDE,) * 2, "valid")
        and first.compute_dtype == "float32"
    )


def through_blocks(
    encoder: ObservationEncoder, torsos: list[tf.keras.Sequential], stacks: tf.Tensor
) -> list[tf.Tensor]:
    """What each torso makes of `encoder(stacks)`."""
    blocks, kernel_scale = tf.cast(_byte_blocks(stacks), tf.float32), 1 / 255
    if encoder.moments is not None:
        blocks, kernel_scale = (blocks - _blocks(encoder.centre[None])) * _blocks(encoder.scale[None]), 1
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
    """[N, C, H, W] to [N, H/4, W/width, C·4·width]"""
    _, channels, height, length = stacks.shape
    split = tf.reshape(stacks, (-1, channels, height // _SIDE, _SIDE, length // width, width))
    moved = tf.transpose(split, [0, 2, 4, 1, 3, 5])
    return tf.reshape(moved, (-1, height // _SIDE, length // width, channels * _SIDE * width))


def _byte_blocks(stacks: tf.Tensor) -> tf.Tensor:
    words = tf.bitcast(tf.reshape(stacks, (*stacks.shape[:-1], -1, _SIDE)), tf.uint32)
    moved = _blocks(words, width=1)
    return tf.reshape(tf.bitcast(moved, tf.uint8), (*moved.shape[:-1], -1))
