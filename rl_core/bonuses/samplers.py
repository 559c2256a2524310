"""Where the predictor's frames come from: sections 3 and 6 of the thesis."""

from collections.abc import Callable, Iterator

import numpy as np

from rl_core.bonuses.room_sampler import RoomSampler
from rl_core.bonuses.sampler_base import Sampler
from rl_core.settings.bonus import PredictorSettings
from rl_core.trajectory import Array
from rl_core.transport.base import Drawn, TableLayout
from rl_core.transport.table_index import TableIndex

_QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9, "max": 1.0}
_LEAST_NORM = 1e-6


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


class LaberSampler(UniformSampler):
    """Narrows a large uniform draw down by the frames' present errors: Lahire et al. (2021), LaBER-mean."""

    def draw_by_error(
        self, count: int, errors_of: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[Drawn, np.ndarray]:
        """Returns `count` frames, and the weights that keep their gradient unbiased."""
        large = self.draw(self._settings.laber_factor * count)
        probabilities, weights = laber_probabilities(errors_of(large.items))
        places = self._generator.choice(len(weights), count, p=probabilities)
        return Drawn(*(field[places] for field in large)), weights[places].astype(np.float32)


def laber_probabilities(errors: Array) -> tuple[np.ndarray, np.ndarray]:
    """Returns p ∝ G and w = mean(G)/G, where G = √δ stands for the norm of a frame's gradient."""
    norms = np.sqrt(np.asarray(errors, np.float64)) + _LEAST_NORM
    return norms / norms.sum(), norms.mean() / norms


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
    kinds |= {"laber": LaberSampler, "rooms": RoomSampler}
    kind = kinds.get(settings.sampler, PrioritySampler) if settings.has_buffer else FreshSampler
    return kind(settings, rollout_steps, seed, transport)
