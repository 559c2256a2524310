"""Turns the raw rewards that travel in an unroll into the ones that are learnt from."""

import tensorflow as tf

from rl_core.settings.training import RewardSettings
from rl_core.trajectory import Transitions, Unroll, to_transitions


def learning_transitions(unroll: Unroll, settings: RewardSettings) -> Transitions:
    """Returns transitions with rewards clipped and scaled, and γ folded into the discounts."""
    transitions = to_transitions(unroll)
    rewards = transitions.rewards
    if settings.reward_clipping == "unit":
        rewards = tf.clip_by_value(rewards, -1.0, 1.0)
    elif settings.reward_clipping == "asymmetric":
        rewards = tf.where(rewards < 0, 0.3, 1.0) * 5 * tf.tanh(rewards / 5)
    return transitions._replace(
        rewards=settings.reward_scale * rewards, discounts=settings.discount * transitions.discounts
    )
