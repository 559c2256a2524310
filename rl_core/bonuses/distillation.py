"""Random network distillation behind the interface that all bonuses share."""

import numpy as np

from rl_core.bonuses.base import Batch
from rl_core.bonuses.built_in import BuiltIn
from rl_core.bonuses.rnd import RndBonus


class WithPredictor(BuiltIn):
    """A bonus that holds RND's target and predictor."""

    needs_warm_up = True

    def _build(self) -> None:
        self.frame_model = self.rnd = RndBonus(
            self._spec, self._settings, self._adam(), self._shards, self._halves
        )

    def _warm_up(self, observations: np.ndarray) -> None:
        self.rnd.observe(observations)
        super()._warm_up(observations)


class Rnd(WithPredictor):
    """Pays the predictor's error δ on the observation that an action led to."""

    def _rewards(self, batch: Batch) -> np.ndarray:
        errors = self.rnd.errors(batch.next_observations)
        self.rnd.observe(batch.next_observations)
        return errors
