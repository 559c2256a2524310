"""PPO's loss (Schulman et al., 2017), with the two value heads of the RND paper's section 2.3."""

from typing import NamedTuple

import tensorflow as tf

from rl_core.ops.distributions import Distribution
from rl_core.ops.masking import masked_mean, masked_sum, standardised
from rl_core.ops.rewards import episodic_discounts
from rl_core.trajectory import Transitions
from rnd_tf.gae import gae
from rnd_tf.settings import PpoSettings


class Streams(NamedTuple):
    """Holds one tensor for the environment's reward, and one for the bonus."""

    extrinsic: tf.Tensor
    intrinsic: tf.Tensor


class Targets(NamedTuple):
    """Holds the advantages and returns, which stay fixed over a rollout's epochs. All are [T, B]."""

    advantages: tf.Tensor
    returns: Streams


class DrawnTargets(NamedTuple):
    """Holds the `Targets` of rows that were drawn unevenly. Any standardising of them has been done."""

    advantages: tf.Tensor
    returns: Streams
    weights: tf.Tensor
    """Multiply each row's whole loss."""


def ppo_targets(
    values: Streams,
    transitions: Transitions,
    bonuses: tf.Tensor,
    intrinsic_discount: float | tf.Tensor,
    settings: PpoSettings,
    is_episodic: bool = False,
    shares: float | tf.Tensor = 1.0,
) -> Targets:
    """Computes the combined advantages and each stream's returns.

    A = c_E·A_E + c_I·A_I. The intrinsic stream runs on through the ends of episodes, unless it is episodic.

    Args:
        values: from the weights that acted, [T+1, B].
        transitions: with rewards as they are to be learnt, and the extrinsic γ in the discounts.
        bonuses: the scaled bonus of the observation that each transition led to, [T, B].
        intrinsic_discount: its γ.
        settings: λ and the coefficients.
        is_episodic: whether the intrinsic return ends with the episode. A lost life never ends it.
        shares: the share of c_I that each row gets, in a family of policies.
    """
    discounts = transitions.discounts
    if settings.time_limit_is_terminal:
        discounts = tf.where(transitions.ends_episode, tf.zeros_like(discounts), discounts)
    extrinsic = gae(values.extrinsic, transitions.rewards, discounts, settings.gae_lambda, transitions.valid)
    gammas, valid = intrinsic_discount * tf.ones_like(bonuses), None
    if is_episodic:
        gammas = episodic_discounts(transitions._replace(discounts=discounts), gammas)
        valid = transitions.valid
    intrinsic = gae(values.intrinsic, bonuses, gammas, settings.gae_lambda, valid)
    return Targets(
        advantages=settings.extrinsic_coefficient * extrinsic + settings.bonus_weight * shares * intrinsic,
        returns=Streams(extrinsic + values.extrinsic[:-1], intrinsic + values.intrinsic[:-1]),
    )


def ppo_loss(
    policy: Distribution,
    behaviour: Distribution,
    values: Streams,
    transitions: Transitions,
    targets: Targets | DrawnTargets,
    settings: PpoSettings,
    budget_spent: tf.Tensor | float = 0.0,
) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """Computes PPO's clipped loss with two value heads.

    L = mean[−min(ρ·A, clip(ρ, 1 ± ε)·A) + value_cost·½·Σ_heads (R − V)² − entropy_cost·H(π)]

    All tensors are [T, B]. A head whose coefficient is 0 is not trained. Returns the loss and metrics to log.
    """
    valid, advantages = transitions.valid, targets.advantages
    weights = targets.weights if isinstance(targets, DrawnTargets) else None

    def mean(terms: tf.Tensor, rows: tf.Tensor = valid) -> tf.Tensor:
        if weights is None:
            return masked_mean(terms, rows)
        # Not over the count of rows, since those without an action are drawn less often than their share.
        return tf.math.divide_no_nan(masked_sum(weights * terms, rows), masked_sum(weights, rows))

    if settings.normalise_advantages and weights is None:
        advantages = standardised(advantages, valid)
    log_rhos = policy.log_prob(transitions.actions) - behaviour.log_prob(transitions.actions)
    rhos = tf.exp(log_rhos)
    clipped = tf.clip_by_value(rhos, 1 - settings.clip_range, 1 + settings.clip_range)
    per_step = {
        "policy_loss": -tf.minimum(rhos * advantages, clipped * advantages),
        "entropy": policy.entropy(),
        "clipped_share": tf.cast(tf.not_equal(rhos, clipped), rhos.dtype),
        "kl_divergence": rhos - 1 - log_rhos,
    }
    metrics = {name: mean(term) for name, term in per_step.items()}
    entropy_cost = settings.entropy_cost * settings.entropy_decay**budget_spent
    loss = metrics["policy_loss"] - entropy_cost * metrics["entropy"]
    if settings.extrinsic_coefficient:
        metrics["value"] = mean(values.extrinsic)
        metrics["value_loss"] = mean(0.5 * tf.square(targets.returns.extrinsic - values.extrinsic))
        loss += settings.value_cost * metrics["value_loss"]
    if settings.bonus_weight:
        every_row = tf.ones_like(valid)
        metrics["intrinsic_value"] = mean(values.intrinsic, every_row)
        metrics["intrinsic_value_loss"] = mean(
            0.5 * tf.square(targets.returns.intrinsic - values.intrinsic), every_row
        )
        loss += settings.value_cost * metrics["intrinsic_value_loss"]
    return loss, metrics
