"""Trains a model of single frames on what a sampler draws."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from rl_core.algorithm import Buffer
from rl_core.bonuses.ages import age_metrics
from rl_core.bonuses.base import FrameModel
from rl_core.bonuses.samplers import LaberSampler, make_sampler
from rl_core.settings.bonus import ExploringSettings
from rl_core.system.seeds import Stream, derive_seed
from rl_core.system.timing import Stopwatch

# PER-v2 can keep a frame for ever. Its ages get bins up to this many times M.
_PER_V2_AGE_RANGE = 64


class PredictorTraining:
    """Feeds a predictor. Each iteration calls `store`, then `step` for each minibatch, then `end`."""

    def __init__(self, settings: ExploringSettings, minibatches: int) -> None:
        self._settings, steps = settings.predictor, settings.rollout_steps
        seed = derive_seed(settings.run.seed, Stream.LEARNER)
        self.sampler = make_sampler(settings.predictor, steps, seed, settings.acting.transport)
        self._draws_per_step = max(1, round(settings.predictor.predictor_share * steps / minibatches))

    def store(self, frames: np.ndarray, errors: np.ndarray, rooms: np.ndarray | None = None) -> None:
        """Adds a rollout's frames [T, B, ...], with their errors and their rooms, [T, B]."""
        self._sampling = Stopwatch()
        self._drawn_ages: list[np.ndarray] = []
        with self._sampling:
            self.sampler.add(frames, errors, rooms)

    def step(
        self, model: FrameModel, budget_spent: float, as_given: Callable[[np.ndarray], Any] = np.asarray
    ) -> dict[str, tf.Tensor]:
        """Takes one step on sampled frames, and reports their errors to the sampler.

        `as_given` turns stored frames into what the model takes.
        """
        count, weighted = self._draws_per_step, {}
        with self._sampling:
            if isinstance(self.sampler, LaberSampler):
                drawn, weighted["weights"] = self.sampler.draw_by_error(
                    count, lambda frames: model.errors(as_given(frames))
                )
            else:
                drawn = self.sampler.draw(count)
        errors, loss = model.descend(as_given(drawn.items), budget_spent, **weighted)
        with self._sampling:
            self.sampler.measured(drawn, errors)
            self._drawn_ages.append(self.sampler.ages(drawn.serials))
        return {"predictor_loss": loss}

    def end(self) -> dict[str, float]:
        """Ends the iteration, and returns the buffer's metrics."""
        settings = self._settings
        if not settings.has_buffer:
            return {}
        with self._sampling:
            metrics = self.sampler.end_iteration()
            oldest = settings.buffer_rollouts * (_PER_V2_AGE_RANGE if settings.sampler == "per_v2" else 1) - 1
            metrics |= age_metrics("stored_age", self.sampler.ages(self.sampler.stored_serials()), oldest)
            metrics |= age_metrics("drawn_age", np.concatenate(self._drawn_ages), oldest)
        return metrics | {"buffer_seconds": self._sampling.seconds}

    def buffers(self) -> dict[str, Buffer]:
        return {"buffer": self.sampler} if self._settings.has_buffer else {}
