"""Sums and means that leave out the rows where no action was taken."""

import tensorflow as tf

from rl_core.ops.replicas import sum_over_replicas
from rl_core.trajectory import Array


def masked(values: tf.Tensor, valid: Array | None) -> tf.Tensor:
    """Returns `values`, with 0 where `valid` (booleans, or zeros and ones) is false."""
    return values if valid is None else tf.where(tf.cast(valid, tf.bool), values, tf.zeros_like(values))


def masked_sum(values: tf.Tensor, valid: Array) -> tf.Tensor:
    """Sums the valid entries over the whole batch, across all replicas."""
    return sum_over_replicas(tf.reduce_sum(masked(values, valid)))


def masked_mean(values: tf.Tensor, valid: Array) -> tf.Tensor:
    """Averages the valid entries over the whole batch, across all replicas. With none, it returns 0."""
    count = sum_over_replicas(tf.reduce_sum(tf.cast(valid, values.dtype)))
    return masked_sum(values, valid) / tf.maximum(count, 1)


def standardised(values: tf.Tensor, valid: Array) -> tf.Tensor:
    """Shifts and scales `values` so that the valid entries have mean 0 and standard deviation 1."""
    centred = values - masked_mean(values, valid)
    return centred / (tf.sqrt(masked_mean(tf.square(centred), valid)) + 1e-8)
