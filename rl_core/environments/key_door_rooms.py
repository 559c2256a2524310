"""KeyDoorRooms-v0: a small hard-exploration task with pixel observations."""

from typing import Any

import gymnasium
import numpy as np

# S start, K key, D locked door, G goal. Rooms are numbered from 0, row by row.
_MAP = np.array(
    [
        list(row)
        for row in (
            "##################",
            "#....##....##....#",
            "#.......S........#",
            "#....##....##....#",
            "#....##....##....#",
            "##.###########D###",
            "##.###########.###",
            "#....##....##....#",
            "#.K..##.G........#",
            "#....##....##....#",
            "#....##....##....#",
            "##################",
        )
    ]
)
_ROOM_CELLS, _CELL_PIXELS, _ROOMS_ACROSS = 6, 3, 3
_MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
_SHADES = {".": 0, "S": 0, "#": 80, "K": 200, "D": 160, "G": 230}
_AGENT_SHADE = 255


class KeyDoorRooms(gymnasium.Env):
    """A gridworld where the agent fetches a key, walks back, passes a door and reaches a goal.

    The goal pays the only reward: 1. The actions are up, right, down and left. The screen shows all six
    rooms, and the key in the agent's hand.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self._backgrounds = {False: _background(_SHADES), True: _background(_SHADES | {"K": 0, "D": 0})}
        self.observation_space = gymnasium.spaces.Box(0, 255, self._backgrounds[False].shape, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(_MOVES))
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, int]]:
        super().reset(seed=seed)
        self._row, self._column = np.argwhere(_MAP == "S")[0].tolist()
        self._has_key = False
        return self._screen(), {"room": self._room}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, int]]:
        down, right = _MOVES[action]
        ahead = _MAP[self._row + down, self._column + right]
        if ahead != "#" and (ahead != "D" or self._has_key):
            self._row, self._column = self._row + down, self._column + right
        self._has_key |= ahead == "K"
        return self._screen(), float(ahead == "G"), ahead == "G", False, {"room": self._room}

    def render(self) -> Any:
        return np.kron(self._screen()[..., None], np.ones((8, 8, 3), np.uint8))

    @property
    def _room(self) -> int:
        return self._row // _ROOM_CELLS * _ROOMS_ACROSS + self._column // _ROOM_CELLS

    def _screen(self) -> np.ndarray:
        screen = self._backgrounds[self._has_key].copy()
        top, left = self._row * _CELL_PIXELS, self._column * _CELL_PIXELS
        cell = screen[top : top + _CELL_PIXELS, left : left + _CELL_PIXELS]
        cell[:] = _AGENT_SHADE
        cell[1:, 1:] = _SHADES["K"] * self._has_key
        return screen


def _background(shades: dict[str, int]) -> np.ndarray:
    cells = np.array([[shades[cell] for cell in row] for row in _MAP], np.uint8)
    return np.kron(cells, np.ones((_CELL_PIXELS, _CELL_PIXELS), np.uint8))


gymnasium.register("KeyDoorRooms-v0", f"{__name__}:KeyDoorRooms", max_episode_steps=120)
