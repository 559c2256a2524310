"""IMPALA's loss: section 4.2 of the paper."""

import tensorflow as tf

from impala_tf.corrections import corrected_log_probs, corrected_targets
from impala_tf.settings import LossSettings
from rl_core.ops.distributions import Distribution
from rl_core.ops.masking import masked_mean, masked_sum, standardised
from rl_core.ops.metrics import importance_weight_metrics
from rl_core.trajectory import Transitions


def impala_loss(
    policy: Distribution,
    behaviour: Distribution,
    values: tf.Tensor,
    transitions: Transitions,
    settings: LossSettings,
    entropy_cost: tf.Tensor | None = None,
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

    Returns:
        The loss, and metrics to log, whose terms are unweighted means per step.
    """
    valid = transitions.valid
    log_probs = policy.log_prob(transitions.actions)
    log_rhos = tf.stop_gradient(log_probs - behaviour.log_prob(transitions.actions))
    targets, advantages = corrected_targets(values, log_rhos, transitions, settings)
    if settings.normalise_advantages:
        advantages = standardised(advantages, valid)

    policy_loss = -advantages * corrected_log_probs(log_probs, settings)
    value_loss = 0.5 * tf.square(targets - values[:-1])
    entropy = policy.entropy()
    entropy_weight = settings.entropy_cost if entropy_cost is None else entropy_cost
    terms = policy_loss + settings.value_cost * value_loss - entropy_weight * entropy
    loss = masked_sum(terms, valid) if settings.loss_reduction == "sum" else masked_mean(terms, valid)

    per_step = {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": entropy,
        "value": values[:-1],
    }
    metrics = {name: masked_mean(term, valid) for name, term in per_step.items()}
    return loss, {"loss": loss, **metrics, **importance_weight_metrics(log_rhos, settings.rho_bar, valid)}
