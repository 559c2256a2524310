"""Two CartPoles whose steps take the same time on average: --env=benchmarks.slow_tasks:even, or :uneven.

They sleep, so each acts as a simulator with a core of its own would, however few cores there are.
"""

import time
from typing import Any

import gymnasium


class _Sleeping(gymnasium.Wrapper):
    """Sleeps for `usual` seconds in each step, and for `pause` more in one of twenty, at random."""

    def __init__(self, usual: float, pause: float) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))
        self._usual, self._pause = usual, pause

    def step(self, action: int) -> tuple[Any, ...]:
        time.sleep(self._usual + self._pause * (self.np_random.random() < 1 / 20))
        return super().step(action)


def even(seconds: float = 0.025) -> gymnasium.Env:
    return _Sleeping(seconds, pause=0)


def uneven(seconds: float = 0.025) -> gymnasium.Env:
    """Spends half of its time in rare pauses, as a game does that loads new levels."""
    return _Sleeping(seconds / 2, pause=10 * seconds)
