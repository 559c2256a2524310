"""The trust region: equations 11 and 12 of the ACER paper.

The last axis is the policy's statistic φ: the probabilities, or a Gaussian's mean. Each state stands alone.
"""

import tensorflow as tf

from rl_core.ops.distributions import Categorical, Gaussian

# e^30 squared still fits float32, and an action that much rarer than it was already dominates k.
_MAX_LOG_RATIO = 30.0


def project(g: tf.Tensor, k: tf.Tensor, delta: float) -> tf.Tensor:
    """Projects the ascent direction g onto the trust region.

    The result is the z nearest to g with k·z ≤ δ: z = g − max(0, (k·g − δ)/‖k‖²)·k.
    """
    excess = tf.nn.relu(tf.reduce_sum(k * g, axis=-1, keepdims=True) - delta)
    return g - tf.math.divide_no_nan(excess, tf.reduce_sum(tf.square(k), axis=-1, keepdims=True)) * k


def categorical_kl_gradient(average: Categorical, policy: Categorical) -> tf.Tensor:
    """Returns the KL gradient for probabilities: k = ∇_π KL(π_avg ‖ π) = −π_avg/π."""
    return -tf.exp(tf.minimum(average.log_probs - policy.log_probs, _MAX_LOG_RATIO))


def gaussian_kl_gradient(average: Gaussian, policy: Gaussian) -> tf.Tensor:
    """Returns the KL gradient for the mean: k = ∇_m KL(π_avg ‖ π) = (m − m_avg)/σ²."""
    return (policy.mean - average.mean) / tf.square(policy.stddev)
