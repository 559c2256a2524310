"""A process that plays Atari games one frame at a time, and so can read their RAM.

It prepares frames exactly as ALE's vector environment does. It runs as a script and imports nothing of this
project, so that it starts quickly and stays small.
"""

import contextlib
import os
import pickle
import sys
from typing import Any, BinaryIO

import cv2
import numpy as np
from ale_py import Action, ALEInterface, LoggerMode, roms


class Game:
    """One emulator, with the frame skip, pooling and resets of ALE's vector environment."""

    def __init__(
        self,
        game: str,
        room_address: int,
        frameskip: int,
        max_num_frames_per_episode: int,
        repeat_action_probability: float,
        full_action_space: bool,
        noop_max: int,
        use_fire_reset: bool,
    ) -> None:
        self._rom, self._room_address = str(roms.get_rom_path(game)), room_address
        self._repeat, self._time_limit = frameskip, max_num_frames_per_episode
        self._all_actions, self._noop_max, self._fire = full_action_space, noop_max, use_fire_reset
        self._frames, self._has_ended = 0, False
        self._ale = ALEInterface()
        self._ale.setFloat("repeat_action_probability", repeat_action_probability)

    def reset(self, seed: int) -> tuple[Any, ...]:
        ale = self._ale
        ale.setInt("random_seed", seed)
        ale.loadROM(self._rom)
        self._actions = ale.getLegalActionSet() if self._all_actions else ale.getMinimalActionSet()
        self._noop_draws = np.random.RandomState(seed)  # The same stream as C++'s mt19937.
        self._screens = np.zeros((2, *ale.getScreenDims()), np.uint8)
        return self._start_episode()

    def step(self, action: int) -> tuple[Any, ...]:
        """Returns the frame, reward, terminated, truncated, lives and room."""
        if self._has_ended:
            return self._start_episode()
        ale, reward = self._ale, 0
        for frames_left in reversed(range(self._repeat)):
            reward += ale.act(self._actions[action])
            self._frames += 1
            self._has_ended = ale.game_over() or self._frames >= self._time_limit
            if self._has_ended:
                break
            if frames_left < 2:
                ale.getScreenGrayscale(self._screens[frames_left])
        return self._outcome(reward)

    def _start_episode(self) -> tuple[Any, ...]:
        ale = self._ale
        ale.reset_game()
        noops = int(self._noop_draws.randint(2**32, dtype=np.uint32)) * self._noop_max >> 32
        if self._fire and Action.FIRE in self._actions:
            ale.act(Action.FIRE)
            noops -= 1
        for _ in range(noops):
            ale.act(Action.NOOP)
            if ale.game_over():
                ale.reset_game()
        ale.getScreenGrayscale(self._screens[0])
        self._screens[1] = 0
        self._frames, self._has_ended = 0, False
        return self._outcome(reward=0)

    def _outcome(self, reward: int) -> tuple[Any, ...]:
        ale = self._ale
        brightest = np.maximum(self._screens[0], self._screens[1], out=self._screens[0])
        frame = cv2.resize(brightest, (84, 84), interpolation=cv2.INTER_AREA)
        terminated = self._has_ended and ale.game_over()
        truncated = self._has_ended and not terminated
        return frame, reward, terminated, truncated, ale.lives(), ale.getRAM()[self._room_address]


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    """Answers each (method, an argument for each game) until the parent closes its end, or dies."""
    ALEInterface.setLoggerMode(LoggerMode.Error)
    cv2.setNumThreads(0)
    with contextlib.suppress(EOFError, ConnectionError):
        count, options = pickle.load(requests)
        games = [Game(**options) for _ in range(count)]
        while True:
            method, arguments = pickle.load(requests)
            rows = [getattr(game, method)(value) for game, value in zip(games, arguments, strict=True)]
            pickle.dump([np.array(column) for column in zip(*rows, strict=True)], answers)
            answers.flush()


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError), os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # Whatever the emulator prints must stay out of the answers.
        serve(sys.stdin.buffer, pipe)
