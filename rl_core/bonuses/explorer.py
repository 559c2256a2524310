"""Scores and trains any bonus within a learner's update."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from rl_core.algorithm import Buffer, Learner
from rl_core.bonuses.batches import to_batch
from rl_core.bonuses.built_in import BuiltIn
from rl_core.bonuses.frames import newest_frames
from rl_core.bonuses.predictor_training import PredictorTraining
from rl_core.bonuses.registry import make_bonus
from rl_core.bonuses.scaling import BonusScaler
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError, RunError
from rl_core.ops.distributions import SeedStream
from rl_core.settings.bonus import ExploringSettings
from rl_core.system.seeds import Stream, derive_seed
from rl_core.trajectory import Array, Step, Unroll, rooms_reached

_TAKEN_NAMES = ("frames", "updates", "seconds", "episodes", "loss", "entropy", "value", "learning_rate")


class Explorer(tf.Module):
    """Holds a run's bonus, its scaling and its sampler.

    Each fresh batch goes to `score`. Then `train` is called for each of `minibatches` in an epoch, and `end`.
    """

    def __init__(self, spec: EnvironmentSpec, settings: ExploringSettings, minibatches: int = 1) -> None:
        super().__init__()
        self._spec, self._settings = spec, settings
        self.bonus = make_bonus(spec, settings)
        bonus, choice = self.bonus, settings.exploration
        self.scaling, self.is_episodic = choice.bonus_scaling or bonus.scaling, bonus.is_episodic
        is_usually_centred = isinstance(bonus, BuiltIn) and (bonus.is_centred or choice.is_added)
        self.is_centred = is_usually_centred if choice.centre_bonus is None else choice.centre_bonus
        self.scaler = BonusScaler(self.scaling, settings.bonus.intrinsic_discount, self.is_centred)
        self.warm_up_steps = settings.predictor.warm_up_steps if self.bonus.needs_warm_up else 0
        self.seeds = SeedStream(derive_seed(settings.run.seed, Stream.BONUS))
        if settings.predictor.has_buffer and not self.bonus.frame_model:
            raise InputError(
                f"--bonus={settings.exploration.bonus} has no network that trains on single frames, so no "
                "sampler serves it. Pass --sampler=uniform --buffer_rollouts=1."
            )
        model = self.bonus.frame_model
        needs_weights = settings.predictor.sampler == "laber"
        if model and needs_weights and "weights" not in inspect.signature(model.descend).parameters:
            raise InputError(
                "--sampler=laber weighs each frame's loss. Give the descend method of the bonus's "
                "frame_model a parameter `weights`, or choose another sampler."
            )
        self._predictor = PredictorTraining(settings, minibatches)
        self.sampler = self._predictor.sampler

    def warm_up(self, observations: np.ndarray) -> None:
        self.bonus.warm_up(self._spec.observation.as_nest(observations))

    def score(self, unroll: Unroll) -> np.ndarray:
        """Returns the scaled bonus [T, B] of each transition in a fresh batch."""
        if self.bonus.frame_model:
            self._store_frames(unroll)
        batch = to_batch(self._spec, unroll.steps, unroll.env_id)
        raw = self._checked(np.asarray(self.bonus.rewards(batch), np.float32), batch.valid.shape)
        bonuses = self.scaler(raw, unroll.env_id)
        self._metrics = {"bonus": bonuses.mean(), "bonus_max": bonuses.max(), "bonus_raw": raw.mean()}
        return bonuses

    def train(self, unroll: Unroll, budget_spent: float) -> dict[str, Array]:
        """Takes one training step on environments of the scored batch, and returns its metrics."""
        bonus = self.bonus
        if isinstance(bonus, BuiltIn):
            metrics = bonus.train_on_transitions(to_batch(self._spec, self._window(unroll), unroll.env_id))
        else:
            returned = bonus.train(to_batch(self._spec, unroll.steps, unroll.env_id))
            metrics = self._checked_metrics(returned)
        if model := bonus.frame_model:
            metrics |= self._predictor.step(model, budget_spent, self._as_given)
        return metrics

    def end(self) -> dict[str, float]:
        """Ends the iteration, and returns its metrics."""
        return {**self._metrics, **self.bonus.metrics(), **self._predictor.end()}

    def buffers(self) -> dict[str, Buffer]:
        return self._predictor.buffers()

    def close(self) -> None:
        self.sampler.close()

    def _window(self, unroll: Unroll) -> Step:
        """Returns a random `--predictor_share` of the rows: adjacent ones, which share observations."""
        length = len(unroll.behaviour)
        rows = min(length, max(1, round(self._settings.predictor.predictor_share * length)))
        start = np.random.default_rng(self.seeds.next().numpy()).integers(length - rows + 1)
        return Step(*(field[start : start + rows + 1] for field in unroll.steps))

    def _store_frames(self, unroll: Unroll) -> None:
        assert self.bonus.frame_model
        frames = newest_frames(self._spec.observation, np.asarray(unroll.steps.observation)[1:])
        errors = np.zeros(frames.shape[:2])
        if self._settings.predictor.sampler == "proportional":  # No other sampler reads them.
            flat = self._as_given(frames.reshape(errors.size, *frames.shape[2:]))
            errors = np.reshape(self.bonus.frame_model.errors(flat), errors.shape)
        self._predictor.store(frames, errors, rooms_reached(unroll))

    def _as_given(self, frames: np.ndarray) -> Any:
        return frames if isinstance(self.bonus, BuiltIn) else self._spec.observation.as_nest(frames)

    def _checked(self, bonuses: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        name = self._settings.exploration.bonus
        if bonuses.shape != shape:
            raise RunError(
                f"--bonus={name} returned rewards of shape {bonuses.shape}. They need one number for each "
                f"step and environment: {shape}."
            )
        if not np.isfinite(bonuses).all():
            raise RunError(
                f"--bonus={name} returned a reward that is not finite. Check the observations, or lower the "
                "bonus's learning rate."
            )
        return bonuses

    def _checked_metrics(self, metrics: Any) -> dict[str, Array]:
        if metrics is None:
            return {}
        if not isinstance(metrics, Mapping) or any(np.ndim(value) for value in metrics.values()):
            name = self._settings.exploration.bonus
            raise RunError(f"--bonus={name}: train must return None, or a dict of single numbers to log.")
        return {f"bonus_{name}" if name in _TAKEN_NAMES else name: value for name, value in metrics.items()}


class BonusLearner(Learner):
    """A learner that leaves its warm-up and its buffers to its `exploration`, if it has one."""

    exploration: Any = None

    def warm_up(self, observations: Array) -> None:
        assert self.exploration is not None
        self.exploration.warm_up(observations)

    def buffers(self) -> dict[str, Buffer]:
        return self.exploration.buffers() if self.exploration else {}

    def close(self) -> None:
        if self.exploration:
            self.exploration.close()
