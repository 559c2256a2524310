"""Makes ALE's stacks of 84×84 frames from whole screens, to the same bits in less time."""

import functools
from typing import Any

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms

SCREEN, _FRAME, _STACK = (210, 160), (84, 84), 4
# An area resize maps each tile of 5×40 pixels to 2×21, whatever lies around it.
_TILE, _SMALL_TILE, _TILES_DOWN, _TILES_ACROSS = (5, 40), (2, 21), 42, 4


@functools.cache
def suits_tiles(game: str) -> bool:
    """Returns whether `TileResizer` can serve the game. A few have a taller screen."""
    try:
        import cv2  # noqa: F401
    except ImportError:  # Other packages replace it with a build that needs a desktop's libraries.
        return False
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.loadROM(str(roms.get_rom_path(game)))
    return tuple(ale.getScreenDims()) == SCREEN


class TileResizer:
    """Resizes a batch of screens. Little moves in one step, so it redoes only the tiles that changed."""

    def __init__(self, size: int) -> None:
        bands = size * _TILES_DOWN
        self._words = np.zeros((bands, _TILE[0], SCREEN[1] // 8), np.uint64)
        self._frames = np.zeros((bands, _SMALL_TILE[0], _TILES_ACROSS, _SMALL_TILE[1]), np.uint8)

    def resize(self, screens: np.ndarray) -> np.ndarray:
        """Returns the frames [N, 1, 84, 84], which the next call overwrites. It keeps `screens` till then."""
        import cv2

        words = screens.reshape(-1, _TILE[0], SCREEN[1]).view(np.uint64)
        differs, self._words = words != self._words, words
        # NumPy's `any` is slow along short axes.
        in_band = functools.reduce(np.bitwise_or, differs.view(np.uint32).swapaxes(0, 1))
        in_tile = functools.reduce(np.bitwise_or, in_band.view(bool).reshape(-1, _TILE[1] // 8).T)
        bands, columns = np.divmod(np.flatnonzero(in_tile), _TILES_ACROSS)
        if count := len(bands):
            tiles = screens.reshape(-1, _TILE[0], _TILES_ACROSS, _TILE[1])[bands, :, columns]
            width_and_height = _SMALL_TILE[1], _SMALL_TILE[0] * count
            small = cv2.resize(tiles.reshape(-1, _TILE[1]), width_and_height, interpolation=cv2.INTER_AREA)
            self._frames[bands, :, columns] = small.reshape(count, *_SMALL_TILE)
        return self._frames.reshape(-1, 1, *_FRAME)


class ResizingGames:
    """Wraps an `AtariVectorEnv` that gives single whole screens, and returns them as single frames."""

    def __init__(self, games: Any) -> None:
        self._games, self.ale = games, games.ale
        self._resizer = TileResizer(games.num_envs)

    def reset(self, seed: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        screens, info = self._games.reset(seed=seed)
        return self._resizer.resize(screens), info

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        screens, *others = self._games.step(actions)
        return self._resizer.resize(screens), *others


class FrameStacks:
    """Keeps each game's last four frames, newest last, with zeros before the game's start."""

    def __init__(self, size: int, halves: bool) -> None:
        self._halves, self._has_ended = halves, np.zeros(size, bool)
        self._stacks = np.zeros((size, *stack_shape(halves)), np.uint8)

    def push(self, frames: np.ndarray, has_ended: np.ndarray | bool = False) -> np.ndarray:
        """Returns new stacks that end with `frames` [N, 1, 84, 84].

        Where a game `has_ended`, the next frame starts a stack.
        """
        self._stacks = np.concatenate([self._stacks[:, 1:], _halved(frames) if self._halves else frames], 1)
        self._stacks[self._has_ended, :-1] = 0
        self._has_ended[:] = has_ended
        return self._stacks


def stack_shape(is_halved: bool) -> tuple[int, ...]:
    return _STACK, *(side // 2 if is_halved else side for side in _FRAME)


def _halved(frames: np.ndarray) -> np.ndarray:
    """Returns the mean of each 2×2 pixels, rounded half up. It reads two neighbours as one word."""
    words = frames.view(np.uint16)
    pairs = (words & 255) + (words >> 8)
    return ((pairs[:, :, ::2] + pairs[:, :, 1::2] + 2) >> 2).astype(np.uint8)
