"""Packs and unpacks a nested observation's bytes inside a graph, as `ObservationSpec` does in NumPy."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import tensorflow as tf

from rl_core.environments.observation_specs import ObservationSpec

Observations: TypeAlias = tf.Tensor | Sequence[tf.Tensor]
"""One tensor, or one for each leaf of a nest. Exports keep leaves apart, since few runtimes can bitcast."""


def unpack(spec: ObservationSpec, observations: Observations) -> list[tf.Tensor]:
    """Returns a tensor for each of `spec.all_leaves`, with the leading axes of `observations`."""
    if isinstance(observations, list | tuple):
        return list(observations)
    if not spec.leaves:
        return [observations]
    leading = _leading(observations, 1)
    sizes = [math.prod(leaf.shape) * leaf.dtype.itemsize for _, leaf in spec.leaves]
    pieces = tf.split(tf.reshape(observations, (-1, sum(sizes))), sizes, -1)
    return [
        tf.reshape(
            tf.bitcast(tf.reshape(piece, (-1, leaf.dtype.itemsize)), leaf.dtype), (*leading, *leaf.shape)
        )
        for piece, (_, leaf) in zip(pieces, spec.leaves, strict=True)
    ]


def pack(spec: ObservationSpec, leaves: Sequence[tf.Tensor]) -> tf.Tensor:
    """Undoes `unpack`. Each leaf is first cast to its spec's type."""
    pairs = [(tf.cast(x, leaf.dtype), leaf) for x, (_, leaf) in zip(leaves, spec.all_leaves, strict=True)]
    if not spec.leaves:
        return pairs[0][0]
    rows = [
        tf.reshape(tf.bitcast(x, tf.uint8), (-1, math.prod(leaf.shape) * x.dtype.size)) for x, leaf in pairs
    ]
    return tf.reshape(tf.concat(rows, -1), (*_leading(leaves[0], len(pairs[0][1].shape)), *spec.shape))


def action_mask(spec: ObservationSpec, observations: Observations) -> tf.Tensor:
    """Returns which choices are allowed, as booleans [..., choices]."""
    leaves, masks = unpack(spec, observations), []
    for index in spec.mask_leaves:
        shape = spec.leaves[index].spec.shape
        flat = tf.reshape(leaves[index], (*_leading(leaves[index], len(shape)), math.prod(shape)))
        masks.append(tf.cast(flat, tf.float32))
    return tf.not_equal(tf.concat(masks, -1), 0.0)


def _leading(tensor: tf.Tensor, own_axes: int) -> list[int | tf.Tensor]:
    sizes = tensor.shape[: len(tensor.shape) - own_axes]
    return [tf.shape(tensor)[axis] if size is None else size for axis, size in enumerate(sizes)]
