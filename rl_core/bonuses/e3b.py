"""Elliptical episodic bonuses: Henaff et al. (2022), equation 2 and algorithm 1."""

import functools

import numpy as np

from rl_core.bonuses import encoders
from rl_core.bonuses.base import Batch
from rl_core.bonuses.batches import Pairs, at_both_ends
from rl_core.bonuses.dynamics import EMBEDDING_SIZE
from rl_core.bonuses.episodes import EpisodicMemories
from rl_core.bonuses.networks import feature_network
from rl_core.bonuses.transitions import Loss, TransitionBonus

_RIDGE = 0.1


class Ellipse:
    """Scores φ by φᵀ·C⁻¹·φ, where C is 0.1·I plus the outer products of the episode's features so far."""

    def __init__(self, size: int) -> None:
        self._inverse = np.eye(size) / _RIDGE

    def visit(self, states: np.ndarray) -> np.ndarray:
        bonuses = np.empty(len(states))
        for index, features in enumerate(states.astype(np.float64)):
            direction = self._inverse @ features
            bonuses[index] = bonus = features @ direction
            self._inverse -= np.outer(direction, direction / (1 + bonus))  # Sherman and Morrison's update.
        return bonuses


class E3b(TransitionBonus):
    """Pays for features, learnt by an inverse model, in directions that the episode has seen little of."""

    scaling, coefficient, added_coefficient = "deviation", 0.02, None
    is_episodic = is_centred = True

    def _build(self) -> None:
        settings = self._settings
        size = settings.embedding_size or EMBEDDING_SIZE
        self.encoder = encoders.standardised(self._spec, self._halves)
        self.features = feature_network(self._spec, self.encoder, settings, size)
        self.inverse = self._inverse_model(size, settings.dynamics_width)
        self.optimizer = self._optimizer([self.features, self.inverse])
        self._ellipses = EpisodicMemories(functools.partial(Ellipse, size))
        self._compiled_embed = self._compiled(lambda states: self._embed(states))

    def _rewards(self, batch: Batch) -> np.ndarray:
        return self._ellipses.visit(batch, *at_both_ends(self._compiled_embed, batch))

    def _loss(self, pairs: Pairs) -> Loss:
        loss = self._inverse_loss(self.inverse, *self._ends(pairs), pairs)
        return loss, {"inverse_loss": loss}
