"""Actions inside a graph: their bounds, and the policy's units against the environment's."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from rl_core.environments.action_specs import (
    ActionSpec,
    BoxActions,
    DiscreteActions,
    LeafActions,
    MultiDiscreteActions,
    parts_of,
)
from rl_core.ops.distributions import MASKED_LOGIT, split_actions


def environment_spec(spec: LeafActions) -> tf.TensorSpec:
    """Returns the spec of one action in the environment's units.

    TensorFlow Lite lacks float64, so float32 stands in for it.
    """
    if not isinstance(spec, BoxActions):
        return tf.TensorSpec(spec.environment_shape, tf.int64)
    return tf.TensorSpec(spec.space.shape, tf.float32 if spec.space.dtype == np.float64 else spec.space.dtype)


def environment_moments(spec: BoxActions, mean: tf.Tensor, stddev: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a Gaussian's mean and deviation in the environment's units and shape."""
    return _shaped(spec, mean * spec.half_range + spec.centre), _shaped(spec, stddev * spec.half_range)


def to_environment(spec: LeafActions, actions: tf.Tensor) -> tf.Tensor:
    """Converts the policy's actions to the environment's units, as `spec.to_environment` does in NumPy."""
    if isinstance(spec, DiscreteActions):
        return tf.cast(actions, tf.int64) + spec.start
    if isinstance(spec, MultiDiscreteActions):
        return _shaped(spec, tf.cast(actions, tf.int64) + np.array(spec.starts))
    scaled = tf.clip_by_value(actions * spec.half_range + spec.centre, *_float32_bounds(spec))
    return _shaped(
        spec, tf.cast(tf.round(scaled) if spec.is_integer else scaled, environment_spec(spec).dtype)
    )


def from_environment(spec: LeafActions, actions: tf.Tensor) -> tf.Tensor:
    """Converts actions in the environment's units to the policy's."""
    if isinstance(spec, DiscreteActions):
        return tf.cast(actions - spec.start, tf.int32)
    if isinstance(spec, MultiDiscreteActions):
        return tf.cast(tf.reshape(actions, (-1, *spec.shape)) - np.array(spec.starts), tf.int32)
    flat = tf.reshape(tf.cast(actions, tf.float32), (-1, spec.size))
    return tf.math.divide_no_nan(flat - spec.centre, spec.half_range.astype(np.float32))


def environment_leaves(spec: ActionSpec, actions: tf.Tensor) -> list[tf.Tensor]:
    """Converts a batch of the policy's actions to a batch for each part, in the environment's units."""
    pairs = zip(parts_of(spec), split_actions(spec, actions), strict=True)
    return [to_environment(part.spec, own) for part, own in pairs]


def embed(spec: ActionSpec, actions: tf.Tensor) -> tf.Tensor:
    """Maps actions [T, B, ...] to a recurrent core's input: one-hot choices, and Box values within ±1."""
    pairs = zip(parts_of(spec), split_actions(spec, actions), strict=True)
    return tf.concat([_embed_leaf(part.spec, own) for part, own in pairs], -1)


def one_hot_each(values: tf.Tensor, ranges: Sequence[range]) -> tf.Tensor:
    """Maps [..., K] integers to the K one-hot vectors of their `ranges`, side by side."""
    owners = np.repeat(np.arange(len(ranges)), [len(each) for each in ranges])
    # In floats, which a GPU keeps to itself.
    repeated = tf.gather(tf.cast(values, tf.float32), owners, axis=-1)
    return tf.cast(tf.equal(repeated, np.concatenate(ranges).astype(np.float32)), tf.float32)


def mask_parameters(spec: ActionSpec, parameters: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Gives `MASKED_LOGIT` to each choice that `mask` [..., choices] does not allow."""
    parts = parts_of(spec)
    edges = itertools.accumulate((sum(part.spec.counts) for part in parts), initial=0)
    # In slices, since TensorFlow Lite cannot split booleans.
    pairs = zip(parts, (mask[..., start:end] for start, end in itertools.pairwise(edges)), strict=True)
    pieces = [(parameters[..., part.parameters], part.spec.counts, allowed) for part, allowed in pairs]
    return tf.concat(
        [tf.where(allowed, own, MASKED_LOGIT) if counts else own for own, counts, allowed in pieces], -1
    )


def bounded_mean(spec: BoxActions, outputs: tf.Tensor) -> tf.Tensor:
    """Keeps a Gaussian's mean within the bounds.

    Past them every draw is clipped to the same action, so nothing would ever pull the mean back.
    """
    return tf.where(spec.bounded, tf.tanh(outputs), outputs)


def _embed_leaf(spec: LeafActions, actions: tf.Tensor) -> tf.Tensor:
    if isinstance(spec, DiscreteActions):
        return tf.one_hot(actions, spec.count)
    if isinstance(spec, MultiDiscreteActions):
        return one_hot_each(actions, [range(count) for count in spec.counts])
    # The action as the environment got it, which is all that an exported policy is told.
    applied = to_environment(spec, tf.reshape(actions, (-1, spec.size)))
    return tf.clip_by_value(tf.reshape(from_environment(spec, applied), tf.shape(actions)), -1.0, 1.0)


def _shaped(spec: LeafActions, flat: tf.Tensor) -> tf.Tensor:
    return tf.reshape(flat, (-1, *spec.environment_shape))


def _float32_bounds(spec: BoxActions) -> tuple[np.ndarray, np.ndarray]:
    """Returns the bounds rounded inwards, so that a clipped action is still within the environment's own."""
    with np.errstate(over="ignore"):
        low, high = spec.low.astype(np.float32), spec.high.astype(np.float32)
    return (
        np.where(low < spec.low, np.nextafter(low, high), low),
        np.where(high > spec.high, np.nextafter(high, low), high),
    )
