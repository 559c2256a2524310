"""What the packaged bonuses share: their settings, their reading of a batch, and their warm-up."""

import dataclasses
import random
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
import tensorflow as tf

from rl_core.bonuses.base import Batch, Bonus
from rl_core.bonuses.batches import embedded, packed
from rl_core.bonuses.encoders import leaf_encoders
from rl_core.bonuses.frames import frame_spec, newest_frames
from rl_core.environments.action_specs import ActionSpec, action_spec
from rl_core.environments.specs import ObservationSpec, observation_spec
from rl_core.networks.encoder import Encoder
from rl_core.ops.optimizer import Optimizer
from rl_core.settings.bonus import ADAM, BonusSettings
from rl_core.settings.training import OptimizerSettings
from rl_core.trajectory import Array

_LEAST_HALVED_SIDE = 72


class BuiltIn(Bonus):
    """A packaged bonus. It works with any agent, and `rewards` returns its paper's bonus, not yet scaled:

    bonus = Counts(env.observation_space, env.action_space)
    bonus.warm_up(random_observations)  # optional: otherwise the first batch serves
    rewards = bonus.rewards(batch)
    bonus.train(batch)
    """

    scaling, coefficient = "returns", 0.1
    added_coefficient: float | None = 1.0
    is_centred = False
    """Whether it is centred by default in PPO too, and not only where it is added to the reward."""
    reads_stack = False
    """Whether it sees the whole of Atari's frame stack, and not just the newest frame."""
    halves_images = False
    """The default of `--halve_bonus_images`."""
    picture_rate, vector_rate = 1e-4, 1e-3
    """Adam's rate on pictures, and on all else."""
    encoder: Encoder | None = None

    def __init__(
        self,
        observation_space: gymnasium.Space | ObservationSpec,
        action_space: gymnasium.Space | ActionSpec,
        settings: BonusSettings | None = None,
        learning_rate: float | None = None,
        shards: int = 1,
    ) -> None:
        """Builds its networks and tables. Each batch is spread over `shards` CPU cores."""
        super().__init__()
        if isinstance(observation_space, gymnasium.Space):
            observation_space = observation_spec(observation_space)
        self._given = observation_space
        self._spec = self._given if self.reads_stack else frame_spec(self._given)
        self._actions = (
            action_spec(action_space) if isinstance(action_space, gymnasium.Space) else action_space
        )
        self._settings, self._learning_rate, self._shards = settings or BonusSettings(), learning_rate, shards
        self.is_warm = tf.Variable(False, trainable=False)
        self._build()
        if self.encoder and any(leaf.moments for leaf in leaf_encoders(self.encoder)):
            self.needs_warm_up = True

    def warm_up(self, observations: Any) -> None:
        self._warm_up(self._seen(observations))

    def rewards(self, batch: Batch) -> np.ndarray:
        return np.asarray(self._rewards(self._read(batch)), np.float32)

    def train(self, batch: Batch) -> dict[str, Array]:
        """Takes one gradient step in each of its networks, on the whole batch."""
        metrics = self.train_on_transitions(batch)
        if self.frame_model:
            frames = self._read(batch).next_observations.reshape(-1, *self._spec.shape)
            _, metrics["predictor_loss"] = self.frame_model.descend(frames)
        return metrics

    def train_on_transitions(self, batch: Batch) -> dict[str, Array]:
        """Does what `train` does, but for the `frame_model`, which a run's sampler feeds."""
        return {}

    def _build(self) -> None:
        raise NotImplementedError

    def _rewards(self, batch: Batch) -> Array:
        """Returns the bonus of a batch that `_read` has made."""
        raise NotImplementedError

    def _warm_up(self, observations: np.ndarray) -> None:
        if self.encoder:
            for row in observations:
                self.encoder.update_statistics(row)
        self.is_warm.assign(True)

    def _read(self, batch: Batch) -> Batch:
        """Returns the batch with one array for its observations, and with its actions embedded."""
        read = Batch(
            self._seen(batch.observations),
            embedded(self._actions, batch.actions),
            self._seen(batch.next_observations),
            np.asarray(batch.starts_episode, bool),
            np.asarray(batch.valid, bool),
            np.asarray(batch.env_ids),
        )
        if self.needs_warm_up and not self.is_warm.numpy():
            self._warm_up(read.next_observations)
        return read

    def _seen(self, observations: Any) -> np.ndarray:
        whole = packed(self._given, observations)
        return whole if self.reads_stack else newest_frames(self._given, whole)

    @property
    def _halves(self) -> bool:
        if (asked := self._settings.halve_bonus_images) is not None:
            return asked
        shapes = [leaf.spec.picture_shape or () for leaf in self._spec.inputs if leaf.spec.is_image]
        return self.halves_images and all(min(shape[:2]) >= _LEAST_HALVED_SIDE for shape in shapes)

    def _adam(self, picture_rate: float | None = None, epsilon: float = 1e-8) -> OptimizerSettings:
        usual = (picture_rate or self.picture_rate) if self._spec.is_image else self.vector_rate
        rate = usual if self._learning_rate is None else self._learning_rate
        return dataclasses.replace(ADAM, learning_rate=rate, optimizer_epsilon=epsilon)

    def _optimizer(self, models: Sequence[Any], settings: OptimizerSettings | None = None) -> Optimizer:
        weights = [weight for model in models for weight in model.trainable_variables]
        return Optimizer(weights, settings or self._adam())

    def _compiled(self, function: Callable[[tf.Tensor], Any]) -> Callable[[Array], Any]:
        """Compiles a function of observations [N, ...]."""
        batch = tf.TensorSpec((None, *self._spec.shape), self._spec.dtype)
        return tf.function(function, [batch], autograph=False)


def new_seed() -> int:
    """Draws a seed from where Keras draws those of its weights, so that one call seeds a whole bonus."""
    return random.getrandbits(30)
