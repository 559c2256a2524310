"""V-trace: section 4 of the IMPALA paper."""

from typing import NamedTuple

import tensorflow as tf

from rl_core.ops.masking import masked
from rl_core.ops.returns import accumulate_backwards, estimator_inputs
from rl_core.trajectory import Array


class VTrace(NamedTuple):
    """Holds V-trace's value targets and policy-gradient advantages."""

    targets: tf.Tensor
    """v_t, which the value function is moved towards. [T, B]"""
    advantages: tf.Tensor
    """ρ_t · (r_t + γ_t · v_{t+1} − V(x_t)), which weighs the policy gradient. [T, B]"""


def vtrace(
    values: Array,
    rewards: Array,
    discounts: Array,
    log_rhos: Array,
    rho_bar: float = 1.0,
    c_bar: float = 1.0,
    lambda_: float = 1.0,
    valid: Array | None = None,
) -> VTrace:
    """Computes the V-trace targets and advantages.

    This is the paper's equation 1, by the recursion of its Remark 1. No gradient flows through the result.

    Args:
        values: V(x_t) [T+1, B]. The last row is the bootstrap.
        rewards: r_t [T, B].
        discounts: γ_t [T, B]: γ, or 0 where the episode terminated.
        log_rhos: log π(a_t|x_t) − log μ(a_t|x_t) [T, B].
        rho_bar: ρ̄, which decides whose value the targets converge to.
        c_bar: c̄, which decides how far back a correction reaches.
        lambda_: λ, which shortens that reach further (Remark 2).
        valid: [T, B], false where no action was taken. There the target is V(x_t), the advantage is 0,
            and nothing is passed on to earlier rows.
    """
    values, rewards, discounts, log_rhos = estimator_inputs(
        values, rewards=rewards, discounts=discounts, log_rhos=log_rhos
    )
    weights = tf.exp(log_rhos)
    rhos = tf.minimum(weights, rho_bar)
    cs = tf.minimum(weights, c_bar) * lambda_
    deltas = rhos * (rewards + discounts * values[1:] - values[:-1])
    targets = values[:-1] + accumulate_backwards(deltas, discounts * cs, valid)
    next_targets = tf.concat([targets[1:], values[-1:]], axis=0)
    advantages = rhos * (rewards + discounts * next_targets - values[:-1])
    return VTrace(targets, masked(advantages, valid))
