"""What all samplers of the predictor's frames share.

Frames are numbered as they arrive, time step by time step, so a serial number tells a frame's age.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from rl_core.settings.bonus import PredictorSettings
from rl_core.system.seeds import Stream, derive_seed
from rl_core.trajectory import Array
from rl_core.transport.backends import open_priority_tables
from rl_core.transport.base import Drawn, PriorityTables, TableLayout


class Sampler:
    """Stores frames, and draws the predictor's minibatches from them.

    Each iteration calls `add`, then `draw` and `measured` for each minibatch, then `end_iteration`.
    """

    def __init__(
        self, settings: PredictorSettings, rollout_steps: int, seed: int, transport: str = "auto"
    ) -> None:
        self._settings, self._rollout_steps = settings, rollout_steps
        self._capacity = settings.buffer_rollouts * rollout_steps
        self._generator = np.random.default_rng(seed)
        self._transport, self._table_seed = transport, derive_seed(seed, Stream.TRANSPORT)
        self.rollouts = 0

    def add(self, frames: np.ndarray, errors: np.ndarray, rooms: np.ndarray | None = None) -> None:
        """Stores one rollout's frames [T, B, ...], given their errors and their rooms, [T, B]."""
        serials = self.rollouts * self._rollout_steps + np.arange(self._rollout_steps)
        self._store(frames.reshape(self._rollout_steps, *frames.shape[2:]), serials, errors)
        self.rollouts += 1

    def draw(self, count: int) -> Drawn:
        """Draws `count` frames with replacement."""
        raise NotImplementedError

    def measured(self, drawn: Drawn, errors: Array) -> None:
        """Receives the errors of the `drawn` frames from the predictor's training pass."""

    def end_iteration(self) -> dict[str, float]:
        """Returns metrics to log."""
        return {}

    def stored_serials(self) -> np.ndarray:
        arrived = self.rollouts * self._rollout_steps
        return np.arange(max(0, arrived - self._capacity), arrived)

    def ages(self, serials: np.ndarray) -> np.ndarray:
        """Returns the frames' ages in rollouts, with 0 for the newest."""
        return self.rollouts - 1 - serials // self._rollout_steps

    @property
    def layout(self) -> dict[str, Any]:
        names = ("sampler", "buffer_rollouts", "age_decay")
        return {name: getattr(self._settings, name) for name in names} | {"rollout": self._rollout_steps}

    def drain(self) -> Iterator[np.ndarray]:
        yield np.array(self.rollouts)
        for table in range(self._table_layout().tables):
            for arrays in self._tables.drain(table):
                yield from (np.array(table), *arrays)

    def refill(self, pieces: Iterator[np.ndarray]) -> None:
        self.rollouts = int(next(pieces))
        for table in pieces:
            self._insert(next(pieces), next(pieces), next(pieces), int(table))

    def close(self) -> None:
        if tables := self.__dict__.pop("_tables", None):
            tables.close()

    @functools.cached_property
    def _tables(self) -> PriorityTables:
        """The priority tables. They start on first use, so that a refused run leaves no server behind."""
        return open_priority_tables(self._table_layout(), self._transport, self._table_seed)

    def _insert(
        self, frames: np.ndarray, serials: np.ndarray, priorities: np.ndarray, table: int = 0
    ) -> None:
        self._tables.insert(frames, serials, priorities, table)

    def _table_layout(self) -> TableLayout:
        raise NotImplementedError

    def _store(self, frames: np.ndarray, serials: np.ndarray, errors: np.ndarray) -> None:
        raise NotImplementedError
