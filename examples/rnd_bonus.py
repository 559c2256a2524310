"""Gives tabular Q-learning the RND bonus, in a corridor where a wrong step leads back to the start."""

import gymnasium
import keras
import numpy as np

from rl_core import OptimizerSettings
from rnd_tf import BonusSettings, RndBonus

CELLS, STEPS, ROLLOUTS = 16, 100, 200


def goals_reached(bonus):
    generator = np.random.default_rng(0)
    onward = generator.integers(2, size=CELLS)
    q_values, cell, goals = np.zeros((CELLS, 2)), 0, 0
    for _ in range(ROLLOUTS):
        rollout = []
        for _ in range(STEPS):
            explores = generator.random() < 0.1
            action = (
                generator.integers(2) if explores else np.argmax(q_values[cell] + 1e-6 * generator.random(2))
            )
            following = cell + 1 if action == onward[cell] and cell < CELLS - 1 else 0
            rollout.append((cell, action, following))
            cell = following
        reached = np.array([[following] for *_, following in rollout])  # [time, environments]
        rewards = 1.0 * (reached == CELLS - 1)
        goals += int(rewards.sum())
        if bonus:
            rewards += bonus.rewards(reached)
            bonus.train(reached)
        for (before, action, after), reward in zip(rollout[::-1], rewards[::-1, 0], strict=True):
            q_values[before, action] += 0.5 * (
                reward + 0.9 * q_values[after].max() - q_values[before, action]
            )
    return goals


keras.utils.set_random_seed(0)
space = gymnasium.spaces.Discrete(CELLS)
# Rollouts are few, so the predictor must learn faster than by default.
adam = OptimizerSettings(optimizer="adam", learning_rate=3e-3, optimizer_epsilon=1e-8)
bonus = RndBonus(space, BonusSettings(bonus_features=32), adam)
bonus.observe(np.arange(CELLS))
print(f"Goals reached: {goals_reached(None)} without the bonus, {goals_reached(bonus)} with it")
