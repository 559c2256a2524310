"""Turns the raw rewards that travel in an unroll into the ones that are learnt from."""

from collections.abc import Callable

import tensorflow as tf

from rl_core.settings.training import RewardSettings
from rl_core.trajectory import BONUS, Transitions, Unroll, to_transitions


def learning_transitions(
    unroll: Unroll, settings: RewardSettings, normalise: Callable[[tf.Tensor], tf.Tensor] | None = None
) -> Transitions:
    """Returns transitions with rewards clipped, normalised and scaled, and γ folded into the discounts.

    A bonus among the unroll's extras is then added as it is.
    """
    transitions = to_transitions(unroll)
    rewards = clipped_rewards(transitions.rewards, settings)
    rewards = settings.reward_scale * (normalise(rewards) if normalise else rewards)
    if BONUS in (unroll.extras or ()):
        rewards += unroll.extras[BONUS][1:]
    return transitions._replace(rewards=rewards, discounts=settings.discount * transitions.discounts)


def episodic_discounts(transitions: Transitions, discounts: tf.Tensor) -> tf.Tensor:
    """Returns `discounts`, with 0 where an episode terminates. A lost life or a time limit leaves them."""
    is_terminal = tf.logical_and(transitions.ends_episode, tf.equal(transitions.discounts, 0))
    return tf.where(is_terminal, tf.zeros_like(discounts), discounts)


def clipped_rewards(rewards: tf.Tensor, settings: RewardSettings) -> tf.Tensor:
    if settings.reward_clipping == "unit":
        return tf.clip_by_value(rewards, -1.0, 1.0)
    if settings.reward_clipping == "asymmetric":
        return tf.where(rewards < 0, 0.3, 1.0) * 5 * tf.tanh(rewards / 5)
    return rewards
