"""Generalised advantage estimation (Schulman et al., 2016)."""

import tensorflow as tf

from rl_core.ops.returns import accumulate_backwards, estimator_inputs
from rl_core.trajectory import Array


def gae(
    values: Array, rewards: Array, discounts: Array, lambda_: float, valid: Array | None = None
) -> tf.Tensor:
    """Computes generalised advantage estimates.

    A_t = δ_t + γ_t·λ·A_{t+1}, with δ_t = r_t + γ_t·V(x_{t+1}) − V(x_t). No gradient flows through it.

    Args:
        values: V(x_t) [T+1, B]. The last row is the bootstrap.
        rewards: r_t [T, B].
        discounts: γ_t [T, B]: γ, or 0 where the episode terminated.
        lambda_: λ.
        valid: [T, B], false where no action was taken. There the advantage is 0, and nothing is passed on
            to earlier rows.
    """
    values, rewards, discounts = estimator_inputs(values, rewards=rewards, discounts=discounts)
    return accumulate_backwards(rewards + discounts * values[1:] - values[:-1], discounts * lambda_, valid)
