"""Computes and combines the scalars that learners log."""

import collections
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from rl_core.ops.masking import masked, masked_mean
from rl_core.trajectory import Array


def read_scalars(scalars: Sequence[Array | float]) -> list[float]:
    """Returns the scalars as floats. The float32 tensors among them leave the device in one copy."""
    tensors = {i: x for i, x in enumerate(scalars) if isinstance(x, tf.Tensor) and x.dtype == tf.float32}
    stacked = tf.raw_ops.Pack(values=list(tensors.values())).numpy() if tensors else []
    read = dict(enumerate(scalars)) | dict(zip(tensors, stacked, strict=True))
    return [float(scalar) for scalar in read.values()]


def combine_metrics(steps: Iterable[Mapping[str, Array]]) -> dict[str, float]:
    """Returns each metric's mean over the steps that have it, or its maximum if its name ends in _max."""
    pairs = [pair for metrics in steps for pair in metrics.items()]
    samples = collections.defaultdict(list)
    for (name, _), value in zip(pairs, read_scalars([value for _, value in pairs]), strict=True):
        samples[name].append(value)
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
