"""Computes and combines the scalars that learners log."""

import collections
from collections.abc import Iterable, Mapping

import numpy as np
import tensorflow as tf

from rl_core.ops.masking import masked, masked_mean
from rl_core.trajectory import Array


def combine_metrics(steps: Iterable[Mapping[str, Array]]) -> dict[str, float]:
    """Returns each metric's mean over the steps that have it, or its maximum if its name ends in _max."""
    samples = collections.defaultdict(list)
    for metrics in steps:
        for name, value in metrics.items():
            samples[name].append(float(value))
    return {
        name: float(np.max(values) if name.endswith("_max") else np.mean(values))
        for name, values in samples.items()
    }


def importance_weight_metrics(
    log_rhos: tf.Tensor, threshold: float, valid: tf.Tensor
) -> dict[str, tf.Tensor]:
    """Returns the mean and maximum of the importance weights π/μ, and the share that `threshold` clips."""
    weights = tf.exp(tf.minimum(log_rhos, 80.0))  # An overflow would read as divergence.
    is_clipped = weights > 1.001 * threshold  # The margin keeps rounding out of the count.
    return {
        "importance_weight": masked_mean(weights, valid),
        "importance_weight_max": tf.reduce_max(masked(weights, valid)),
        "importance_weight_clipped_share": masked_mean(tf.cast(is_clipped, weights.dtype), valid),
    }
