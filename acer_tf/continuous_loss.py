"""ACER's loss for continuous actions: section 5 of the paper."""

from typing import NamedTuple

import tensorflow as tf

from acer_tf.objective import Loss, actor_threshold, critic_targets, total_loss
from acer_tf.retrace import correction_weights, traced_returns, truncated_weights, value_targets
from acer_tf.settings import LossSettings
from acer_tf.trust_region import gaussian_kl_gradient
from rl_core.ops.distributions import Gaussian
from rl_core.trajectory import Transitions


class Critique(NamedTuple):
    """Holds the critic's estimates for an unroll."""

    values: tf.Tensor
    """V(x) [T+1, B]"""
    q_taken: tf.Tensor
    """Q̃(x, a_t) [T, B]"""
    drawn_actions: tf.Tensor
    """a′ ~ π(·|x) [T, B, d]"""
    q_drawn: tf.Tensor
    """Q̃(x, a′) [T, B]"""


def policy_gradient(
    policy: Gaussian,
    behaviour: Gaussian,
    actions: tf.Tensor,
    advantages: tf.Tensor,
    drawn_actions: tf.Tensor,
    drawn_advantages: tf.Tensor,
    threshold: float,
) -> tf.Tensor:
    """Returns the truncated policy gradient with bias correction.

    g = min(c, ρ_t)·(Q^opc − V)·∇log π(a_t) + [1 − c/ρ(a′)]₊·(Q̃(a′) − V)·∇log π(a′)

    The gradient is with respect to the mean, so ∇log π(a) = (a − m)/σ².
    """

    def log_rho(a: tf.Tensor) -> tf.Tensor:
        return policy.log_prob(a) - behaviour.log_prob(a)

    def scaled_score(a: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        return scale[..., None] * (a - policy.mean) / tf.square(policy.stddev)

    truncated = truncated_weights(log_rho(actions), threshold) * advantages
    correction = correction_weights(log_rho(drawn_actions), threshold) * drawn_advantages
    return scaled_score(actions, truncated) + scaled_score(drawn_actions, correction)


def continuous_loss(
    policy: Gaussian,
    behaviour: Gaussian,
    average: Gaussian | None,
    critique: Critique,
    transitions: Transitions,
    settings: LossSettings,
    dueling: bool = True,
    relabelled: tf.Tensor | None = None,
) -> Loss:
    """Returns the loss and metrics to log. The arguments are as in `discrete_loss`.

    `dueling` says whether the mean of Q̃ under π is V by construction.
    """
    actions, valid = transitions.actions, transitions.valid
    values, q_taken, drawn_actions, q_drawn = critique
    log_rhos = policy.log_prob(actions) - behaviour.log_prob(actions)
    q_ret = critic_targets(q_taken, values, log_rhos, transitions, settings, action_size=actions.shape[-1])
    q_opc = q_ret
    if settings.retrace:
        q_opc = traced_returns(
            q_taken, values, transitions.rewards, transitions.discounts, tf.ones_like(q_ret), valid
        )
    baseline = values[:-1]
    # A Q that stands alone would absorb any error in V, so V is then compared with the return itself.
    v_target = value_targets(q_ret, q_taken if dueling else baseline, baseline, log_rhos)
    g = policy_gradient(
        policy,
        behaviour,
        actions,
        q_opc - baseline,
        drawn_actions,
        q_drawn - baseline,
        actor_threshold(settings),
    )
    if relabelled is not None:
        scores = (drawn_actions - policy.mean) / tf.square(policy.stddev)
        g = tf.where(relabelled[..., None], (q_drawn - baseline)[..., None] * scores, g)
    return total_loss(
        statistic=policy.mean,
        g=g,
        k=gaussian_kl_gradient(average, policy) if average else None,
        critic_loss=0.5 * tf.square(q_ret - q_taken) + 0.5 * tf.square(v_target - baseline),
        log_rhos=log_rhos,
        valid=valid,
        settings=settings,
        entropy=policy.entropy(),
        value=baseline,
    )
