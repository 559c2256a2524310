"""A small maze for comparing bonuses, with an optional noisy TV."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

# S start, G goal. The TV can be seen from the cells marked T.
MAP = np.array(
    [
        list(row)
        for row in (
            "#############",
            "#TT.#...#...#",
            "#TT...S.....#",
            "#...#...#...#",
            "##########.##",
            "#...#...#...#",
            "#G..........#",
            "#...#...#...#",
            "#############",
        )
    ]
)
_MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
_CELLS = {tuple(cell): index for index, cell in enumerate(np.argwhere(MAP != "#").tolist())}
_SCREEN_SIZE, _STEP_LIMIT = 8, 40


class Maze(gymnasium.Env):
    """Six rooms in a chain. The goal is 17 steps away and pays the only reward, 1. An episode lasts 40 steps.

    The agent sees its cell and a screen. That is blank, unless there is a `television` and the agent stands
    at it: then it shows new noise at each step.
    """

    observation_space = spaces.Dict(
        cell=spaces.Discrete(len(_CELLS)), screen=spaces.Box(-1, 1, (_SCREEN_SIZE,))
    )
    action_space = spaces.Discrete(len(_MOVES))

    def __init__(self, television: bool = False) -> None:
        self._has_television = television

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        self._cell, self._steps = tuple(np.argwhere(MAP == "S")[0].tolist()), 0
        return self._observe()

    def step(self, action: int) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        ahead = (self._cell[0] + _MOVES[action][0], self._cell[1] + _MOVES[action][1])
        self._cell, self._steps = ahead if ahead in _CELLS else self._cell, self._steps + 1
        (observation, info), is_goal = self._observe(), bool(MAP[self._cell] == "G")
        return observation, float(is_goal), is_goal, self._steps >= _STEP_LIMIT, info

    def _observe(self) -> tuple[dict[str, Any], dict[str, Any]]:
        is_watching, screen = MAP[self._cell] == "T", np.zeros(_SCREEN_SIZE, np.float32)
        if is_watching and self._has_television:
            screen[:] = self.np_random.uniform(-1, 1, _SCREEN_SIZE)
        return {"cell": _CELLS[self._cell], "screen": screen}, {"at_television": is_watching}
