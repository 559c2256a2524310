"""Actions inside a graph: their bounds, and the policy's units against the environment's."""

import numpy as np
import tensorflow as tf

from rl_core.environments.specs import ActionSpec, BoxActions, DiscreteActions


def environment_shaped(spec: BoxActions, flat: tf.Tensor) -> tf.Tensor:
    return tf.reshape(flat, (-1, *spec.space.shape))


def to_environment(spec: ActionSpec, actions: tf.Tensor) -> tf.Tensor:
    """`spec.to_environment` as a graph."""
    if isinstance(spec, DiscreteActions):
        return tf.cast(actions, tf.int64) + spec.start
    scaled = tf.clip_by_value(
        tf.cast(actions, tf.float64) * spec.half_range + spec.centre, spec.low, spec.high
    )
    return environment_shaped(
        spec, tf.cast(tf.round(scaled) if spec.is_integer else scaled, spec.space.dtype)
    )


def from_environment(spec: ActionSpec, actions: tf.Tensor) -> tf.Tensor:
    if isinstance(spec, DiscreteActions):
        return tf.cast(actions - spec.start, tf.int32)
    flat = tf.reshape(tf.cast(actions, tf.float32), (-1, spec.size))
    return tf.math.divide_no_nan(flat - spec.centre, spec.half_range.astype(np.float32))


def bounded_mean(spec: BoxActions, outputs: tf.Tensor) -> tf.Tensor:
    """Keeps a Gaussian's mean within the bounds.

    Past them every draw is clipped to the same action, so nothing would ever pull the mean back.
    """
    return tf.where(spec.bounded, tf.tanh(outputs), outputs)
