"""Pseudo-counts of episodes instead of steps. It is from no paper."""

import numpy as np
import tensorflow as tf

from rl_core.bonuses.base import Batch
from rl_core.bonuses.episodes import EpisodicMemories
from rl_core.bonuses.pseudo_counts import Quantising, pseudo_count_bonus


class Coverage(Quantising):
    """Pays for the features that a step is the first of its episode to show, and most for the rarest.

    A feature is one level of one element, such as one shade of one pixel. If c of n earlier episodes showed
    it, the next does with probability ρ = (c + ½) / (n + 1). A step's gain is Σ log ρ′ − log ρ over its new
    features, and becomes a bonus as in `PseudoCounts`.

    So standing still pays nothing, and does not use a place up. What every episode shows pays almost nothing
    either. Dying therefore refills little, and the return need not be cut with the episode.
    """

    def _build(self) -> None:
        super()._build()
        self.episodes = tf.Variable(0, trainable=False, dtype=tf.int64)
        self._tally = _Tally()
        self._memories = EpisodicMemories(lambda: _Shown(self._tally))

    def _rewards(self, batch: Batch) -> np.ndarray:
        tally = self._tally
        tally.counts, tally.episodes = self.counts.numpy(), int(self.episodes)
        gains = self._memories.visit(batch, *self._levels_at_both_ends(batch))
        self.counts.assign(tally.counts)
        self.episodes.assign(tally.episodes)
        return pseudo_count_bonus(gains) * (gains > 0)


class _Tally:
    """The number of episodes that have begun, and how many showed each feature, [elements, levels]."""

    episodes: int
    counts: np.ndarray


class _Shown:
    """The features that one episode has shown."""

    def __init__(self, tally: _Tally) -> None:
        self._tally, self._is_shown = tally, np.zeros(tally.counts.size, bool)
        tally.episodes += 1

    def visit(self, states: np.ndarray) -> np.ndarray:
        size, levels = self._tally.counts.shape
        counts, features = self._tally.counts.reshape(-1), states + levels * np.arange(size)
        rows, columns = np.nonzero(~self._is_shown[features])
        new, first = np.unique(features[rows, columns], return_index=True)
        gains = np.log1p(1 / (counts[new] + 0.5)) - np.log1p(1 / self._tally.episodes)
        self._is_shown[new] = True
        counts[new] += 1
        return np.bincount(rows[first], gains, len(states))
