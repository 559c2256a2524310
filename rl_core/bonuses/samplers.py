"""Where the predictor's frames come from: section 3 of the thesis.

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
from rl_core.transport.table_index import TableIndex

_QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9, "max": 1.0}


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

    def add(self, frames: np.ndarray, errors: np.ndarray) -> None:
        """Stores one rollout's frames [T, B, ...], given their errors [T, B]."""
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


class FreshSampler(Sampler):
    """Draws uniformly from the newest rollout (M = 1). It needs no table."""

    def draw(self, count: int) -> Drawn:
        places = self._generator.integers(self._rollout_steps, size=count)
        return Drawn(self._frames[places], self._serials[places], keys=places)

    def _store(self, frames: np.ndarray, serials: np.ndarray, errors: np.ndarray) -> None:
        self._frames, self._serials = frames, serials


class UniformSampler(Sampler):
    """Draws uniformly from the last M rollouts."""

    def draw(self, count: int) -> Drawn:
        return self._tables.draw(count)

    def _table_layout(self) -> TableLayout:
        return TableLayout(1, self._capacity, exponent=None)

    def _store(self, frames: np.ndarray, serials: np.ndarray, errors: np.ndarray) -> None:
        self._insert(frames, serials, np.ones(len(frames)))


class ExponentialSampler(Sampler):
    """Draws recent frames more often: P ∝ exp(−age_decay·age).

    The age is in rollouts, and all frames of one time step are equally old. Priorities that grew with time
    would soon break Reverb's sum tree. So each rollout has a table in a ring, whose priorities cover that
    rollout alone, and a multinomial shares the draws among the tables.
    """

    def draw(self, count: int) -> Drawn:
        ring = self._settings.buffer_rollouts
        weights = np.exp(-self._settings.age_decay * np.arange(min(self.rollouts, ring)))
        shares = self._generator.multinomial(count, weights / weights.sum())
        parts = [
            self._tables.draw(int(shares[age]), table=(self.rollouts - 1 - age) % ring)
            for age in np.flatnonzero(shares).tolist()
        ]
        return Drawn(*map(np.concatenate, zip(*parts, strict=True)))

    def _table_layout(self) -> TableLayout:
        return TableLayout(self._settings.buffer_rollouts, self._rollout_steps, exponent=1.0)

    def _store(self, frames: np.ndarray, serials: np.ndarray, errors: np.ndarray) -> None:
        length, environments = errors.shape
        ages = np.repeat(np.arange(length)[::-1] / length, environments)
        table = self.rollouts % self._settings.buffer_rollouts
        self._insert(frames, serials, np.exp(-self._settings.age_decay * ages), table)


class PrioritySampler(Sampler):
    """Draws frames by priority: P ∝ p^α, where a drawn frame's p becomes δ + ε.

    `proportional` stores a frame at its own δ + ε, and `per` and `per_v2` at p_max. `per_v2` evicts the
    lowest priorities, and the other two the oldest frames.
    """

    def __init__(
        self, settings: PredictorSettings, rollout_steps: int, seed: int, transport: str = "auto"
    ) -> None:
        super().__init__(settings, rollout_steps, seed, transport)
        self._evict_lowest = settings.sampler == "per_v2"
        self.mirror = TableIndex(self._capacity, self._evict_lowest)  # Reverb cannot list a table.
        self.max_priority = 1.0
        self._measured: list[np.ndarray] = []

    def draw(self, count: int) -> Drawn:
        return self._tables.draw(count)

    def measured(self, drawn: Drawn, errors: Array) -> None:
        serials, places = np.unique(drawn.serials, return_index=True)
        priorities = self._priorities(np.asarray(errors)[places])
        self._tables.reprioritise(drawn.keys[places], priorities)
        self.mirror.reprioritise(serials, priorities)
        self._measured.append(priorities)

    def end_iteration(self) -> dict[str, float]:
        quantiles = np.quantile(self.mirror.priorities, list(_QUANTILES.values()))
        metrics = {f"priority_{name}": value for name, value in zip(_QUANTILES, quantiles, strict=True)}
        if self._measured and self._settings.sampler != "proportional":
            measured = np.concatenate(self._measured)
            source = self.mirror.priorities if self._settings.max_priority == "buffer" else measured
            self.max_priority = float(source.max())
            metrics["new_priority_ratio"] = self.max_priority / np.median(measured)
        self._measured = []
        return metrics

    def stored_serials(self) -> np.ndarray:
        return self.mirror.serials

    def drain(self) -> Iterator[np.ndarray]:
        yield np.array(self.max_priority)
        yield from super().drain()

    def refill(self, pieces: Iterator[np.ndarray]) -> None:
        self.max_priority = float(next(pieces))
        super().refill(pieces)

    def _table_layout(self) -> TableLayout:
        return TableLayout(1, self._capacity, self._settings.priority_exponent, self._evict_lowest)

    def _store(self, frames: np.ndarray, serials: np.ndarray, errors: np.ndarray) -> None:
        if self._settings.sampler == "proportional":
            priorities = self._priorities(errors.ravel())
        else:
            priorities = np.full(len(frames), self.max_priority)
        self._insert(frames, serials, priorities)

    def _insert(
        self, frames: np.ndarray, serials: np.ndarray, priorities: np.ndarray, table: int = 0
    ) -> None:
        super()._insert(frames, serials, priorities)
        self.mirror.insert(serials, priorities)

    def _priorities(self, errors: np.ndarray) -> np.ndarray:
        return errors.astype(np.float64) + self._settings.priority_epsilon


def make_sampler(
    settings: PredictorSettings, rollout_steps: int, seed: int, transport: str = "auto"
) -> Sampler:
    kinds = {"uniform": UniformSampler, "exponential": ExponentialSampler}
    kind = kinds.get(settings.sampler, PrioritySampler) if settings.has_buffer else FreshSampler
    return kind(settings, rollout_steps, seed, transport)
