"""RND as the original trains it: with the policy's optimiser, and with its own scaling."""

import dataclasses

import numpy as np
import tensorflow as tf

from rl_core.algorithm import Buffer
from rl_core.bonuses.frames import frame_spec, newest_frames
from rl_core.bonuses.predictor_training import PredictorTraining
from rl_core.bonuses.rnd import RndBonus
from rl_core.environments.layout import interpreted
from rl_core.environments.specs import EnvironmentSpec
from rl_core.trajectory import Unroll, rooms_reached
from rnd_tf.settings import RndSettings


def make_bonus(spec: EnvironmentSpec, settings: RndSettings) -> RndBonus:
    optimization = settings.optimization
    if (rate := settings.predictor.predictor_learning_rate) is not None:
        optimization = dataclasses.replace(optimization, learning_rate=rate)
    seen = frame_spec(interpreted(spec.observation, settings.model))
    return RndBonus(
        seen,
        settings.bonus,
        optimization,
        settings.model.shards or 1,
        bool(settings.bonus.halve_bonus_images),
    )


class Exploration(tf.Module):
    """Computes the RND bonus, and trains its predictor on frames from the sampler.

    Each iteration calls `begin`, then `train_predictor` for each minibatch, then `end`. It also has the
    methods of `Explorer`, which serves every other bonus.
    """

    scaling, is_centred, is_episodic = "returns", False, False

    def __init__(self, spec: EnvironmentSpec, settings: RndSettings) -> None:
        super().__init__()
        self._observation, self.warm_up_steps = spec.observation, settings.predictor.warm_up_steps
        self.bonus = make_bonus(spec, settings)
        self._predictor = PredictorTraining(settings, settings.ppo.minibatches)
        self.sampler = self._predictor.sampler

    def warm_up(self, observations: np.ndarray) -> None:
        """Updates the bonus's observation statistics before training starts."""
        self.bonus.observe(newest_frames(self._observation, observations))

    def begin(self, next_observations: np.ndarray, rooms: np.ndarray | None = None) -> np.ndarray:
        """Stores a rollout's frames [T, B, ...], with any rooms [T, B], and returns their bonuses."""
        frames = newest_frames(self._observation, next_observations)
        errors = self.bonus.errors(frames)
        bonuses = self.bonus.scale(errors)
        self.bonus.observe(frames)
        self._metrics = {"bonus": bonuses.mean(), "bonus_max": bonuses.max(), "bonus_error": errors.mean()}
        self._predictor.store(frames, errors, rooms)
        return bonuses

    def train_predictor(self, budget_spent: float) -> dict[str, tf.Tensor]:
        """Takes one predictor step on sampled frames, and reports their errors to the sampler."""
        return self._predictor.step(self.bonus, budget_spent)

    def end(self) -> dict[str, float]:
        """Ends the iteration, and returns its metrics."""
        return {**self._metrics, **self._predictor.end()}

    def score(self, unroll: Unroll) -> np.ndarray:
        return self.begin(unroll.steps.observation[1:], rooms_reached(unroll))

    def train(self, unroll: Unroll, budget_spent: float) -> dict[str, tf.Tensor]:
        return self.train_predictor(budget_spent)

    def buffers(self) -> dict[str, Buffer]:
        return self._predictor.buffers()

    def close(self) -> None:
        self.sampler.close()
