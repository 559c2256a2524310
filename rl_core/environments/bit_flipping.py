"""BitFlipping-v0: the goal task of section 3.1 of Andrychowicz et al. (2017)."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

Observation = dict[str, np.ndarray]


class BitFlipping(gymnasium.Env):
    """Action i flips bit i. Matching a random goal pays 1 and wins. An episode has one step for each bit."""

    def __init__(self, bits: int = 15) -> None:
        self._size = bits
        self.action_space = spaces.Discrete(bits)
        self.observation_space = spaces.Dict(
            achieved_goal=spaces.MultiBinary(bits), desired_goal=spaces.MultiBinary(bits)
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps, self._bits = 0, self._random_bits()
        self._goal = self._random_bits()
        while (self._goal == self._bits).all():
            self._goal = self._random_bits()
        return self._observation(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._bits[action] ^= 1
        self._steps += 1
        is_solved = bool(self.compute_terminated(self._bits, self._goal, {}))
        return self._observation(), float(is_solved), is_solved, self._steps == self._size, {}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return self.compute_terminated(achieved_goal, desired_goal, info).astype(np.float32)

    def compute_terminated(
        self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any
    ) -> np.ndarray:
        return (achieved_goal == desired_goal).all(axis=-1)

    def _random_bits(self) -> np.ndarray:
        return self.np_random.integers(2, size=self._size, dtype=np.int8)

    def _observation(self) -> Observation:
        return {"achieved_goal": self._bits.copy(), "desired_goal": self._goal.copy()}


gymnasium.register("BitFlipping-v0", f"{__name__}:BitFlipping")
