"""NovelD: Zhang et al. (2021), equations 1 to 3."""

import numpy as np

from rl_core.bonuses.base import Batch
from rl_core.bonuses.batches import at_both_ends
from rl_core.bonuses.count_table import digests
from rl_core.bonuses.distillation import WithPredictor
from rl_core.bonuses.episodes import first_visits

_ALPHA = 0.5


def novelty_gain(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Returns max(n(x_{t+1}) − 0.5·n(x_t), 0)."""
    return np.maximum(after - _ALPHA * before, 0)


class NovelD(WithPredictor):
    """Pays for a rise in novelty n, the norm of RND's error, on an episode's first visit to an observation.

    The original code tells visits apart by the whole of MiniGrid's grid. This goes by what the agent sees.
    """

    scaling, coefficient, added_coefficient = "none", 0.05, None
    is_episodic = halves_images = True

    def _build(self) -> None:
        super()._build()
        self._first_visits = first_visits(self._settings.episode_memory)

    def _rewards(self, batch: Batch) -> np.ndarray:
        gains = novelty_gain(*at_both_ends(self._novelty, batch))
        self.rnd.observe(batch.next_observations)
        return gains * self._first_visits.visit(batch, *at_both_ends(digests, batch))

    def _novelty(self, frames: np.ndarray) -> np.ndarray:
        return np.sqrt(self._settings.bonus_features * self.rnd.errors(frames))
