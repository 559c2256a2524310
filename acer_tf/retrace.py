"""Retrace (Munos et al., 2016) and its relatives, as the ACER paper uses them.

Tensors are time-major. `values` is [T+1, B], with the bootstrap last, and the rest are [T, B].
`discounts` hold γ, or 0 where the episode terminated. Where `valid` is false no action was taken:
the target is Q itself, and nothing is passed on to earlier rows. No gradient flows through a result.
"""

import tensorflow as tf

from rl_core.ops.returns import accumulate_backwards, estimator_inputs
from rl_core.trajectory import Array


def traced_returns(
    q_taken: Array, values: Array, rewards: Array, discounts: Array, traces: Array, valid: Array | None = None
) -> tf.Tensor:
    """Returns the off-policy targets for Q with the given trace coefficients.

    G_t = r_t + γ_t·[c_{t+1}·(G_{t+1} − Q(x_{t+1}, a_{t+1})) + V(x_{t+1})], for any traces c.

    c = 1 gives Q^opc (Harutyunyan et al., 2016), and c = ρ gives importance sampling.
    """
    values, q_taken, rewards, discounts, traces = estimator_inputs(
        values, q_taken=q_taken, rewards=rewards, discounts=discounts, traces=traces
    )
    next_traces = tf.concat([traces[1:], tf.zeros_like(traces[:1])], axis=0)
    errors = rewards + discounts * values[1:] - q_taken
    return q_taken + accumulate_backwards(errors, discounts * next_traces, valid)


def retrace(
    q_taken: Array,
    values: Array,
    rewards: Array,
    discounts: Array,
    log_rhos: Array,
    valid: Array | None = None,
) -> tf.Tensor:
    """Returns the Retrace targets Q^ret, whose traces are min(1, ρ).

    For d continuous dimensions, pass log ρ / d.
    """
    values, log_rhos = estimator_inputs(values, log_rhos=log_rhos)
    return traced_returns(q_taken, values, rewards, discounts, truncated_weights(log_rhos, 1.0), valid)


def value_targets(
    q_targets: tf.Tensor, q_taken: tf.Tensor, values: tf.Tensor, log_rhos: tf.Tensor
) -> tf.Tensor:
    """Returns the targets for V: min(1, ρ)·(Q^ret − Q̃) + V. Here `values` is [T, B] too."""
    return tf.stop_gradient(truncated_weights(log_rhos, 1.0) * (q_targets - q_taken) + values)


def truncated_weights(log_rhos: tf.Tensor, threshold: float) -> tf.Tensor:
    """Returns the truncated importance weights, min(c, ρ)."""
    return tf.minimum(tf.exp(log_rhos), threshold)


def correction_weights(log_rhos: tf.Tensor, threshold: float) -> tf.Tensor:
    """Returns the bias correction's weights [1 − c/ρ]₊: the share of ρ that truncation cut off."""
    rhos = tf.exp(log_rhos)
    return tf.where(rhos > threshold, 1 - threshold / rhos, tf.zeros_like(rhos))
