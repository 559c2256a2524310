"""The bonus and its sampler, as one iteration of training uses them."""

import dataclasses

import numpy as np
import tensorflow as tf

from rl_core.bonuses.rnd import RndBonus
from rl_core.bonuses.samplers import make_sampler
from rl_core.environments.specs import EnvironmentSpec
from rl_core.system.seeds import Stream, derive_seed
from rl_core.system.timing import Stopwatch
from rnd_tf.ages import age_metrics
from rnd_tf.frames import frame_spec, newest_frames
from rnd_tf.settings import RndSettings

# PER-v2 can keep a frame for ever. Its ages get bins up to this many times M.
_PER_V2_AGE_RANGE = 64


def make_bonus(spec: EnvironmentSpec, settings: RndSettings) -> RndBonus:
    optimization = settings.optimization
    if (rate := settings.predictor.predictor_learning_rate) is not None:
        optimization = dataclasses.replace(optimization, learning_rate=rate)
    return RndBonus(frame_spec(spec.observation), settings.bonus, optimization, settings.model.shards or 1)


class Exploration(tf.Module):
    """Computes the RND bonus, and trains its predictor on frames from the sampler.

    Each iteration calls `begin`, then `train_predictor` for each minibatch, then `end`.
    """

    def __init__(self, spec: EnvironmentSpec, settings: RndSettings) -> None:
        super().__init__()
        self._observation, self._settings = spec.observation, settings
        self.bonus = make_bonus(spec, settings)
        seed = derive_seed(settings.run.seed, Stream.LEARNER)
        self.sampler = make_sampler(settings.predictor, settings.rollout_steps, seed)
        draws = settings.predictor.predictor_share * settings.rollout_steps / settings.ppo.minibatches
        self._draws_per_step = max(1, round(draws))

    def warm_up(self, observations: np.ndarray) -> None:
        """Updates the bonus's observation statistics before training starts."""
        self.bonus.observe(newest_frames(self._observation, observations))

    def begin(self, next_observations: np.ndarray) -> np.ndarray:
        """Stores a rollout's frames [T, B, ...] and returns their bonuses."""
        frames = newest_frames(self._observation, next_observations)
        errors = self.bonus.errors(frames)
        bonuses = self.bonus.scale(errors)
        self.bonus.observe(frames)
        self._sampling = Stopwatch()
        self._drawn_ages: list[np.ndarray] = []
        self._metrics = {"bonus": bonuses.mean(), "bonus_max": bonuses.max(), "bonus_error": errors.mean()}
        with self._sampling:
            self.sampler.add(frames, errors)
        return bonuses

    def train_predictor(self, budget_spent: float) -> dict[str, float]:
        """Takes one predictor step on sampled frames, and reports their errors to the sampler."""
        with self._sampling:
            drawn = self.sampler.draw(self._draws_per_step)
        errors = self.bonus.train(drawn.items, budget_spent)
        with self._sampling:
            self.sampler.measured(drawn, errors)
            self._drawn_ages.append(self.sampler.ages(drawn.serials))
        return {"predictor_loss": errors.mean()}

    def end(self) -> dict[str, float]:
        """Ends the iteration, and returns its metrics."""
        metrics, predictor = dict(self._metrics), self._settings.predictor
        if not predictor.has_buffer:
            return metrics
        with self._sampling:
            metrics |= self.sampler.end_iteration()
            oldest = (
                predictor.buffer_rollouts * (_PER_V2_AGE_RANGE if predictor.sampler == "per_v2" else 1) - 1
            )
            metrics |= age_metrics("stored_age", self.sampler.ages(self.sampler.stored_serials()), oldest)
            metrics |= age_metrics("drawn_age", np.concatenate(self._drawn_ages), oldest)
        return metrics | {"buffer_seconds": self._sampling.seconds}
