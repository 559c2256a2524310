"""Draws the member of a policy family that plays each episode."""

import numpy as np

from rl_core.networks.family import FamilyLayer
from rl_core.trajectory import FIRST


class ArmPicker:
    """Holds each environment's arm, and draws a new one when an episode starts."""

    def __init__(self, family: FamilyLayer, size: int, seed: int) -> None:
        self._family, self._generator = family, np.random.default_rng(seed)
        self.arms = np.zeros(size, np.int32)
        self.advance(np.full(size, FIRST))

    def advance(self, step_types: np.ndarray) -> None:
        """Takes each new step's types. Arrays that `arms` held before are never written to."""
        if (is_first := step_types == FIRST).any():
            chances = self._family.probabilities.numpy().astype(np.float64)
            drawn = self._generator.choice(len(chances), len(is_first), p=chances / chances.sum())
            self.arms = np.where(is_first, drawn, self.arms).astype(np.int32)
