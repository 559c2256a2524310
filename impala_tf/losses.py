"""IMPALA's loss: section 4.2 of the paper."""

from typing import NamedTuple

import tensorflow as tf

from impala_tf.corrections import corrected_log_probs, corrected_targets
from impala_tf.settings import LossSettings
from rl_core.ops.distributions import Distribution
from rl_core.ops.masking import masked_mean, masked_sum, standardised
from rl_core.ops.metrics import importance_weight_metrics
from rl_core.trajectory import Transitions

VALUE_TARGETS = "value_targets"
"""With `scales`, the key among the metrics of the targets [T, B], which PopArt's statistics follow."""


class BonusStream(NamedTuple):
    """Holds what a policy family needs to give the bonus a value of its own."""

    values: tf.Tensor
    """[T+1, B]"""
    transitions: Transitions
    """With the bonuses for rewards, and with their own discounts."""
    shares: tf.Tensor
    """[T, B]: the weight of its advantage."""


def impala_loss(
    policy: Distribution,
    behaviour: Distribution,
    values: tf.Tensor,
    transitions: Transitions,
    settings: LossSettings,
    entropy_cost: tf.Tensor | None = None,
    scales: tf.Tensor | None = None,
    bonus: BonusStream | None = None,
) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """Computes IMPALA's actor-critic loss.

    L = Σ_{t,b} [−A·log π(a|x) + value_cost·½(v − V(x))² − entropy_cost·H(π)]

    Args:
        policy: π from the learner's weights, [T, B].
        behaviour: μ as the actor recorded it, [T, B].
        values: V from the learner's weights, [T+1, B].
        transitions: with rewards as they are to be learnt, and γ in the discounts.
        settings: the correction, its thresholds, and the weights.
        entropy_cost: in place of the settings' own, where it changes during a run.
        scales: PopArt's σ [B], which divides A and v − V(x).
        bonus: a second return, whose advantage joins A and whose value is learnt like V.

    Returns:
        The loss, and metrics to log, whose terms are unweighted means per step.
    """
    valid = transitions.valid
    log_probs = policy.log_prob(transitions.actions)
    log_rhos = tf.stop_gradient(log_probs - behaviour.log_prob(transitions.actions))
    targets, advantages = corrected_targets(values, log_rhos, transitions, settings)
    errors, others = targets - values[:-1], {}
    if scales is not None:
        advantages, errors, others[VALUE_TARGETS] = advantages / scales, errors / scales, targets
    critic_loss = value_loss = 0.5 * tf.square(errors)
    if bonus is not None:
        intrinsic = corrected_targets(bonus.values, log_rhos, bonus.transitions, settings)
        advantages += bonus.shares * intrinsic.advantages
        intrinsic_loss = 0.5 * tf.square(intrinsic.targets - bonus.values[:-1])
        critic_loss += intrinsic_loss
        others["intrinsic_value"] = masked_mean(bonus.values[:-1], valid)
        others["intrinsic_value_loss"] = masked_mean(intrinsic_loss, valid)
    if settings.normalise_advantages:
        advantages = standardised(advantages, valid)

    policy_loss = -advantages * corrected_log_probs(log_probs, settings)
    entropy = policy.entropy()
    entropy_weight = settings.entropy_cost if entropy_cost is None else entropy_cost
    terms = policy_loss + settings.value_cost * critic_loss - entropy_weight * entropy
    loss = masked_sum(terms, valid) if settings.loss_reduction == "sum" else masked_mean(terms, valid)

    per_step = {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": entropy,
        "value": values[:-1],
    }
    metrics = {name: masked_mean(term, valid) for name, term in per_step.items()} | others
    return loss, {"loss": loss, **metrics, **importance_weight_metrics(log_rhos, settings.rho_bar, valid)}
