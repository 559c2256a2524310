"""A family of policies, from greedy to exploring, and the bandit that picks among them.

The family is from appendix A of NGU (Badia et al., 2020a), and the bandit from Agent57 (Badia et al., 2020b).
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import scipy.special
import tensorflow as tf

from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.replicas import HOST
from rl_core.ops.rewards import learning_transitions
from rl_core.settings.bonus import ExploringSettings, FamilySettings
from rl_core.settings.training import RewardSettings
from rl_core.trajectory import ARM, Array, Transitions, Unroll, to_transitions

_EMPTY = -1


def bonus_shares(arms: int) -> np.ndarray:
    """Returns each arm's β_j/β: 0, then sigmoid(10·(2j − N + 2)/(N − 2)), then 1."""
    between = np.arange(1, arms - 1)
    return np.array([0, *scipy.special.expit(10 * (2 * between - arms + 2) / max(1, arms - 2)), 1])


def arm_discounts(arms: int, first: float, last: float) -> np.ndarray:
    """Returns each arm's γ_j, for which log(1 − γ_j) is linear in j."""
    along = np.linspace(0, 1, arms)
    return 1 - (1 - first) ** (1 - along) * (1 - last) ** along


class Bandit(tf.Module):
    """Chooses arms by an upper confidence bound on their returns in a sliding window of episodes."""

    def __init__(self, settings: FamilySettings) -> None:
        super().__init__()
        self._settings = settings
        with tf.device(HOST):
            self.played = tf.Variable(np.full(settings.bandit_window, _EMPTY), trainable=False)
            self.returns = tf.Variable(np.zeros(settings.bandit_window), trainable=False)

    def add(self, arms: np.ndarray, returns: np.ndarray) -> None:
        """Adds finished episodes to the window, from which as many old ones leave."""
        for window, new in ((self.played, arms), (self.returns, returns)):
            window.assign(np.concatenate([window.numpy(), new])[len(new) :])

    def means_and_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns each arm's mean return, which is −∞ if the window lacks it, and its episodes there."""
        is_own = self.played.numpy() == np.arange(self._settings.arms)[:, None]
        counts = is_own.sum(axis=1)
        return np.where(counts, is_own @ self.returns.numpy() / np.maximum(counts, 1), -np.inf), counts

    def bounds(self) -> np.ndarray:
        """Returns mean_j + √(1/n_j), or ∞ for an arm that the window lacks."""
        means, counts = self.means_and_counts()
        return np.where(counts, means + np.maximum(counts, 1) ** -0.5, np.inf)

    def probabilities(self) -> np.ndarray:
        """Returns each arm's chance of the next episode: ε for all alike, and the rest for the top bound."""
        bounds, epsilon = self.bounds(), self._settings.bandit_epsilon
        is_top = bounds == bounds.max()
        return epsilon / len(bounds) + (1 - epsilon) * is_top / is_top.sum()


class PolicyFamily(tf.Module):
    """Gives each row of an unroll its arm's bonus weight and discount, and runs the bandit."""

    def __init__(self, settings: FamilySettings, rewards: RewardSettings, last_discount: float) -> None:
        super().__init__()
        self.bandit = Bandit(settings)
        self._shares = bonus_shares(settings.arms).astype(np.float32)
        self._discounts = arm_discounts(settings.arms, rewards.discount, last_discount).astype(np.float32)
        self._undiscounted = dataclasses.replace(rewards, discount=1.0)

    def shares(self, unroll: Unroll) -> Array:
        """Returns β_j/β for each transition, [T, B]."""
        return _look_up(self._shares, unroll)

    def discounts(self, unroll: Unroll) -> Array:
        """Returns γ_j for each transition, [T, B]."""
        return _look_up(self._discounts, unroll)

    def transitions(self, unroll: Unroll, normalise: Callable[[tf.Tensor], tf.Tensor] | None) -> Transitions:
        """Returns `learning_transitions` with each arm's own γ, and with no bonus in the rewards."""
        transitions = learning_transitions(unroll._replace(extras={}), self._undiscounted, normalise)
        return transitions._replace(discounts=self.discounts(unroll) * transitions.discounts)

    def observe(self, unroll: Unroll, network: PolicyNetwork) -> dict[str, float]:
        """Shows the bandit a fresh batch's finished episodes, puts its choice in `network`, and logs it."""
        layer = network.family
        assert layer is not None
        ended = to_transitions(unroll).ends_episode
        self.bandit.add(unroll.extras[ARM][:-1][ended], unroll.episode_return[ended])
        probabilities, (means, counts) = self.bandit.probabilities(), self.bandit.means_and_counts()
        layer.probabilities.assign(probabilities.astype(np.float32))
        layer.best_arm.assign(np.float32(means.argmax()))
        return {
            "best_arm": float(means.argmax()),
            **{f"arm_probability/{arm}": chance for arm, chance in enumerate(probabilities)},
            **{f"arm_return/{arm}": means[arm] for arm in np.flatnonzero(counts)},
        }


def policy_family(family: FamilySettings, settings: ExploringSettings) -> PolicyFamily | None:
    """Returns the family, or None if there is only one arm."""
    discount = settings.bonus.intrinsic_discount
    return PolicyFamily(family, settings.rewards, discount) if family.arms > 1 else None


def _look_up(table: np.ndarray, unroll: Unroll) -> Array:
    arms = unroll.extras[ARM][:-1]
    return tf.gather(table, arms) if tf.is_tensor(arms) else table[arms]
