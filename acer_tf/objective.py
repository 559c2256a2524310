"""What the discrete and the continuous loss have in common."""

import math

import tensorflow as tf

from acer_tf.retrace import retrace, traced_returns
from acer_tf.settings import LossSettings
from acer_tf.trust_region import project
from rl_core.ops.masking import masked, masked_mean
from rl_core.ops.metrics import importance_weight_metrics
from rl_core.trajectory import Transitions

Loss = tuple[tf.Tensor, dict[str, tf.Tensor]]


def actor_threshold(settings: LossSettings) -> float:
    """Returns the truncation threshold c. At infinity nothing is truncated and the correction vanishes."""
    return settings.truncation_threshold if settings.truncation else math.inf


def critic_targets(
    q_taken: tf.Tensor,
    values: tf.Tensor,
    log_rhos: tf.Tensor,
    transitions: Transitions,
    settings: LossSettings,
    action_size: int = 1,
) -> tf.Tensor:
    """Returns Q^ret with traces min(1, ρ^(1/d)), or the ablation's importance-sampled return."""
    rewards, discounts, valid = transitions.rewards, transitions.discounts, transitions.valid
    if settings.retrace:
        return retrace(q_taken, values, rewards, discounts, log_rhos / action_size, valid)
    return traced_returns(q_taken, values, rewards, discounts, tf.exp(log_rhos), valid)


def total_loss(
    statistic: tf.Tensor,
    g: tf.Tensor,
    k: tf.Tensor | None,
    critic_loss: tf.Tensor,
    log_rhos: tf.Tensor,
    valid: tf.Tensor,
    settings: LossSettings,
    **logged: tf.Tensor,
) -> Loss:
    """Returns the loss and metrics to log.

    The loss is the mean over steps of −φ·z + value_cost·critic_loss, whose gradient at φ is −z.

    Args:
        statistic: φ [T, B, size].
        g: the ascent direction at φ, for each step on its own.
        k: the KL divergence's gradient at φ, or None for no trust region.
        critic_loss: [T, B].
        log_rhos: [T, B], to log.
        valid: [T, B].
        settings: δ and the weights.
        logged: more metrics [T, B], to log as means.
    """
    z = g
    if k is not None:
        z = project(g, k, settings.trust_region_delta)
        logged["projected_share"] = tf.cast(tf.reduce_sum(k * g, -1) > settings.trust_region_delta, g.dtype)
    z = tf.stop_gradient(masked(z, tf.expand_dims(valid, -1)))
    loss = masked_mean(settings.value_cost * critic_loss - tf.reduce_sum(statistic * z, axis=-1), valid)
    metrics = {name: masked_mean(term, valid) for name, term in {"value_loss": critic_loss, **logged}.items()}
    return loss, metrics | importance_weight_metrics(log_rhos, actor_threshold(settings), valid)
