"""ACER's loss for discrete actions: section 3 of the paper."""

import tensorflow as tf

from acer_tf.objective import Loss, actor_threshold, critic_targets, total_loss
from acer_tf.retrace import correction_weights
from acer_tf.settings import LossSettings
from acer_tf.trust_region import categorical_kl_gradient
from rl_core.ops.distributions import MASKED_LOGIT, Categorical
from rl_core.ops.masking import masked
from rl_core.trajectory import Transitions


def policy_gradient(
    policy: Categorical,
    behaviour: Categorical,
    actions: tf.Tensor,
    taken_advantages: tf.Tensor,
    advantages: tf.Tensor,
    threshold: float,
) -> tf.Tensor:
    """Returns the truncated policy gradient with bias correction.

    g = min(c, ρ_t)·(Q^ret − V)·∇log π(a_t) + Σ_a π(a)·[1 − c/ρ(a)]₊·(Q(a) − V)·∇log π(a)

    The gradient is with respect to the probabilities, so ∇log π(a) = e_a/π(a). That π cancels in both
    terms, and nothing is divided by a probability that may have fallen to zero.
    """
    # min(c, ρ)/π = min(c/π, 1/μ)
    weights = tf.minimum(threshold * tf.exp(-policy.log_prob(actions)), tf.exp(-behaviour.log_prob(actions)))
    taken = tf.one_hot(actions, advantages.shape[-1], dtype=advantages.dtype)
    correction = correction_weights(policy.log_probs - behaviour.log_probs, threshold) * advantages
    return taken * (weights * taken_advantages)[..., None] + correction


def discrete_loss(
    policy: Categorical,
    behaviour: Categorical,
    average: Categorical | None,
    q_values: tf.Tensor,
    values: tf.Tensor,
    transitions: Transitions,
    settings: LossSettings,
    budget_spent: tf.Tensor | float = 0.0,
    relabelled: tf.Tensor | None = None,
) -> Loss:
    """Returns the loss and metrics to log.

    Args:
        policy: π from the learner's weights, [T, B].
        behaviour: μ as the actor recorded it, [T, B].
        average: the average network's policy [T, B], or None for no trust region.
        q_values: Q(x, ·) [T, B, actions].
        values: V = Σ_a π(a)·Q(x, a), [T+1, B].
        transitions: with rewards as they are to be learnt, and γ in the discounts.
        settings: thresholds and weights.
        budget_spent: the share of the run that is over, with which the entropy cost decays.
        relabelled: [T, B], the rows whose goal hindsight has chosen. That went by the actions' outcome,
            which no ρ corrects. So c is 0 there, and the actor learns from the critic's Q alone.
    """
    actions = transitions.actions
    q_taken = tf.reduce_sum(q_values * tf.one_hot(actions, q_values.shape[-1], dtype=q_values.dtype), axis=-1)
    log_rhos = policy.log_prob(actions) - behaviour.log_prob(actions)
    targets = critic_targets(q_taken, values, log_rhos, transitions, settings)
    baseline = values[:-1]
    g = policy_gradient(
        policy,
        behaviour,
        actions,
        targets - baseline,
        q_values - baseline[..., None],
        actor_threshold(settings),
    )
    if relabelled is not None:
        g = tf.where(relabelled[..., None], q_values - baseline[..., None], g)
    g -= settings.entropy_cost * settings.entropy_decay**budget_spent * (policy.log_probs + 1)  # ∇H
    # A masked action's probability cannot move, so it must take no share of the trust region.
    allowed = policy.logits > MASKED_LOGIT / 2
    return total_loss(
        statistic=policy.probs,
        g=masked(g, allowed),
        k=masked(categorical_kl_gradient(average, policy), allowed) if average else None,
        critic_loss=0.5 * tf.square(targets - q_taken),
        log_rhos=log_rhos,
        valid=transitions.valid,
        settings=settings,
        entropy=policy.entropy(),
        value=baseline,
    )
