"""The environments of the runs in tests/data/format_1_observations, which the first release trained."""

import gymnasium
import numpy as np


class Board(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (3, 3, 5), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        codes = self.np_random.integers(9, size=self.observation_space.shape, dtype=np.uint8)
        return codes, float(action), True, False, {}


class Picture(Board):
    observation_space = gymnasium.spaces.Box(0, 255, (36, 36), np.uint8)
