"""Actions inside a graph: their bounds, and the policy's units against the environment's."""

import numpy as np
import tensorflow as tf

from rl_core.environments.specs import ActionSpec, BoxActions, DiscreteActions


def environment_spec(spec: ActionSpec) -> tf.TensorSpec:
    """Returns the spec of one action in the environment's units.

    TensorFlow Lite lacks float64, so float32 stands in for it.
    """
    if isinstance(spec, DiscreteActions):
        return tf.TensorSpec((), tf.int64)
    return tf.TensorSpec(spec.space.shape, tf.float32 if spec.space.dtype == np.float64 else spec.space.dtype)


def environment_moments(spec: BoxActions, mean: tf.Tensor, stddev: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a Gaussian's mean and deviation in the environment's units and shape."""
    return _shaped(spec, mean * spec.half_range + spec.centre), _shaped(spec, stddev * spec.half_range)


def to_environment(spec: ActionSpec, actions: tf.Tensor) -> tf.Tensor:
    """Converts the policy's actions to the environment's units, as `spec.to_environment` does in NumPy."""
    if isinstance(spec, DiscreteActions):
        return tf.cast(actions, tf.int64) + spec.start
    scaled = tf.clip_by_value(actions * spec.half_range + spec.centre, *_float32_bounds(spec))
    return _shaped(
        spec, tf.cast(tf.round(scaled) if spec.is_integer else scaled, environment_spec(spec).dtype)
    )


def from_environment(spec: ActionSpec, actions: tf.Tensor) -> tf.Tensor:
    """Converts actions in the environment's units to the policy's."""
    if isinstance(spec, DiscreteActions):
        return tf.cast(actions - spec.start, tf.int32)
    flat = tf.reshape(tf.cast(actions, tf.float32), (-1, spec.size))
    return tf.math.divide_no_nan(flat - spec.centre, spec.half_range.astype(np.float32))


def bounded_mean(spec: BoxActions, outputs: tf.Tensor) -> tf.Tensor:
    """Keeps a Gaussian's mean within the bounds.

    Past them every draw is clipped to the same action, so nothing would ever pull the mean back.
    """
    return tf.where(spec.bounded, tf.tanh(outputs), outputs)


def _shaped(spec: BoxActions, flat: tf.Tensor) -> tf.Tensor:
    return tf.reshape(flat, (-1, *spec.space.shape))


def _float32_bounds(spec: BoxActions) -> tuple[np.ndarray, np.ndarray]:
    """Returns the bounds rounded inwards, so that a clipped action is still within the environment's own."""
    low, high = spec.low.astype(np.float32), spec.high.astype(np.float32)
    return (
        np.where(low < spec.low, np.nextafter(low, high), low),
        np.where(high > spec.high, np.nextafter(high, low), high),
    )
