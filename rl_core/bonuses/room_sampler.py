"""Draws the predictor's frames by room: section 6 of the thesis, which gives no formula."""

import collections
from collections.abc import Iterator

import numpy as np

from rl_core.bonuses.sampler_base import Sampler
from rl_core.settings.bonus import PredictorSettings
from rl_core.transport.base import Drawn
from rl_core.transport.memory.packing import pack, unpack


def room_probabilities(stored: np.ndarray, favoured: np.ndarray, share: float) -> np.ndarray:
    """Returns P(i) = (1 − η)/n + η·u_r/n_r for each of the n frames whose rooms are `stored`.

    r is frame i's room, n_r that room's stored frames, u_r its share of `favoured`, and η is `share`.
    """
    rooms, places, counts = np.unique(stored, return_inverse=True, return_counts=True)
    wanted = (rooms[:, None] == favoured).mean(axis=1)
    return (1 - share) / len(stored) + share * (wanted / counts)[places]


class RoomSampler(Sampler):
    """Favours the rooms that the environments are in, or all stored rooms alike. It evicts the oldest frames.

    Every frame's probability changes with each rollout, so the frames stay in this process's memory.
    """

    def __init__(
        self, settings: PredictorSettings, rollout_steps: int, seed: int, transport: str = "auto"
    ) -> None:
        super().__init__(settings, rollout_steps, seed, transport)
        self._frames: collections.deque[list[bytes]] = collections.deque(maxlen=settings.buffer_rollouts)
        self._rooms: collections.deque[np.ndarray] = collections.deque(maxlen=settings.buffer_rollouts)

    def add(self, frames: np.ndarray, errors: np.ndarray, rooms: np.ndarray | None = None) -> None:
        """Stores one rollout's frames [T, B, ...], given their rooms [T, B]. By default they share one."""
        rooms = np.zeros(errors.shape, np.int64) if rooms is None else rooms
        self._keep(frames.reshape(self._rollout_steps, *frames.shape[2:]), rooms.ravel())
        self.rollouts += 1
        stored = np.concatenate(self._rooms)
        favoured = rooms[-1] if self._settings.room_weighting == "present" else np.unique(stored)
        self._bounds = np.cumsum(room_probabilities(stored, favoured, self._settings.room_share))

    def draw(self, count: int) -> Drawn:
        places = np.searchsorted(self._bounds[:-1], self._bounds[-1] * self._generator.random(count), "right")
        rollouts, rows = np.divmod(places, self._rollout_steps)
        frames = self._unpacked([self._frames[age][row] for age, row in zip(rollouts, rows, strict=True)])
        return Drawn(frames, places + (self.rollouts - len(self._frames)) * self._rollout_steps, places)

    def drain(self) -> Iterator[np.ndarray]:
        yield np.array(self.rollouts)
        for frames, rooms in zip(self._frames, self._rooms, strict=True):
            yield from (self._unpacked(frames), rooms)

    def refill(self, pieces: Iterator[np.ndarray]) -> None:
        self.rollouts = int(next(pieces))
        for frames in pieces:
            self._keep(frames, next(pieces))

    def close(self) -> None:
        self._frames.clear()
        self._rooms.clear()

    def _keep(self, frames: np.ndarray, rooms: np.ndarray) -> None:
        self._example = np.array(frames[0])
        self._frames.append(pack(np.ascontiguousarray(frames).reshape(len(frames), -1).view(np.uint8)))
        self._rooms.append(np.array(rooms))

    def _unpacked(self, stored: list[bytes]) -> np.ndarray:
        example = self._example
        return unpack(stored, example.nbytes).view(example.dtype).reshape(len(stored), *example.shape)
