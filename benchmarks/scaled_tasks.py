"""Two CartPoles for one agent, whose rewards differ by a factor of 1,000.

--env=benchmarks.scaled_tasks:poor,benchmarks.scaled_tasks:rich

The second has its actions swapped, so that learning one does not solve the other. A fifth number in the
observation tells them apart.
"""

import gymnasium
import numpy as np
from gymnasium import wrappers


def poor() -> gymnasium.Env:
    return _cartpole(reward=1, swap=0)


def rich() -> gymnasium.Env:
    return _cartpole(reward=1000, swap=1)


def _cartpole(reward: float, swap: int) -> gymnasium.Env:
    env: gymnasium.Env = gymnasium.make("CartPole-v1")
    env = wrappers.TransformReward(env, lambda _: reward)
    env = wrappers.TransformAction(env, lambda action: action ^ swap, None)
    space = gymnasium.spaces.Box(-np.inf, np.inf, (5,))
    return wrappers.TransformObservation(env, lambda state: np.append(state, np.float32(swap)), space)
