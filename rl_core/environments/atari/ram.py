"""Plays the games whose room is read from RAM, which ALE's vector environment hides."""

from pathlib import Path
from typing import Any

import numpy as np

from rl_core.environments.pipes import DEATH, PipedProcess
from rl_core.errors import RunError

ROOM_ADDRESSES = {"montezuma_revenge": 3, "pitfall": 1}

_WORKER = Path(__file__).with_name("worker.py")


class AtariProcesses:
    """Spreads games over worker processes, since a lone emulator holds the GIL.

    It returns single frames, and `info` gains `room`.
    """

    def __init__(self, game: str, size: int, processes: int, **options: Any) -> None:
        """Starts the workers. `options` are those of `AtariVectorEnv` that `worker.Game` lists."""
        self._shares = np.array_split(np.arange(size), processes)
        self._workers = [PipedProcess(_WORKER) for _ in self._shares]
        for worker, share in zip(self._workers, self._shares, strict=True):
            worker.send((len(share), {"game": game, "room_address": ROOM_ADDRESSES[game], **options}))
        self._size = size

    def reset(self, seed: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        observation, *_, info = self._call("reset", seed + np.arange(self._size))
        return observation, info

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        return self._call("step", actions)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _call(self, method: str, arguments: np.ndarray) -> tuple[Any, ...]:
        try:
            for worker, share in zip(self._workers, self._shares, strict=True):
                worker.send((method, arguments[share].tolist()))
            answers = [worker.receive() for worker in self._workers]
        except DEATH as error:
            raise RunError(
                "An emulator's process has died; libraries.log in the run folder may say why. "
                "--nocount_rooms runs without such processes."
            ) from error
        frames, reward, terminated, truncated, lives, room = map(np.concatenate, zip(*answers, strict=True))
        return frames[:, None], reward, terminated, truncated, {"lives": lives, "room": room}
