"""The exploration bonus: section 2 of the RND paper."""

import math
from collections.abc import Iterator

import gymnasium
import keras
import numpy as np
import tensorflow as tf

from rl_core.bonuses.batches import CHUNK_ELEMENTS
from rl_core.bonuses.networks import bonus_torso
from rl_core.environments.specs import ObservationSpec, observation_spec
from rl_core.errors import RunError
from rl_core.networks import torsos
from rl_core.networks.cpu_kernels import in_shards
from rl_core.networks.encoder import (
    ObservationEncoder,
    RunningMoments,
    Standardisation,
    make_encoder,
)
from rl_core.ops.optimizer import Optimizer
from rl_core.ops.scan import scan
from rl_core.settings.bonus import ADAM, BonusSettings
from rl_core.settings.training import OptimizerSettings
from rl_core.trajectory import Array

_PRIOR_COUNT = 1e-4
# The original has no floor. This one only keeps an input that never moves from dividing by zero.
_STANDARDISATION = Standardisation(floor=1e-8, clip=5.0, prior_count=_PRIOR_COUNT)


class RndBonus(tf.Module):
    """Rewards an observation by how badly a trained predictor matches a fixed random network on it.

    It works with any agent, and a `tf.train.Checkpoint` of it holds all its state:

        bonus = RndBonus(env.observation_space)
        bonus.observe(random_observations)          # [N, ...], once
        rewards = bonus.rewards(next_observations)  # [T, B, ...] to [T, B], for each rollout
        bonus.train(some_of_them)                   # [N, ...]
    """

    def __init__(
        self,
        observations: gymnasium.Space | ObservationSpec,
        settings: BonusSettings | None = None,
        optimization: OptimizerSettings = ADAM,
        shards: int = 1,
        halves: bool = False,
    ) -> None:
        """Builds the target and the predictor.

        Each batch is spread over `shards` CPU cores. With `halves`, pictures are halved in each side.
        """
        super().__init__()
        self._shards = shards
        spec = observations if isinstance(observations, ObservationSpec) else observation_spec(observations)
        self._spec, self._settings = spec, settings or BonusSettings()
        self.encoder = make_encoder(
            spec, lambda leaf: ObservationEncoder(leaf, _STANDARDISATION, halves and leaf.is_image)
        )
        self.target, self.predictor = self._make_network(hidden_layers=0), self._make_network(hidden_layers=2)
        self.optimizer = Optimizer(self.predictor.trainable_variables, optimization)
        self.discounted_sums = tf.Variable(tf.zeros([0], tf.float64), shape=[None], trainable=False)
        self.sum_moments = RunningMoments((), _PRIOR_COUNT)
        batch = tf.TensorSpec((None, *spec.shape), spec.dtype)
        self.compiled_observe = tf.function(self.encoder.update_statistics, [batch], autograph=False)
        self.compiled_errors = tf.function(self._errors, [batch], autograph=False)
        # With a known batch size, a GPU need not work out the gradients' shapes and send them to the host.
        self.compiled_train = tf.function(self._train, autograph=False, reduce_retracing=True)
        self.compiled_scale = tf.function(self._scale, [tf.TensorSpec([None, None])], autograph=False)

    def observe(self, observations: Array) -> None:
        """Adds observations, with any leading axes, to the statistics that standardise them."""
        for chunk in self._chunks(observations):
            self.compiled_observe(chunk)

    def errors(self, observations: Array) -> np.ndarray:
        """Returns each observation's δ, the mean squared difference of the two networks. Changes nothing."""
        errors = tf.concat([self.compiled_errors(chunk) for chunk in self._chunks(observations)], 0).numpy()
        if not np.isfinite(errors).all():
            raise RunError(
                "The bonus is not finite. Check the observations, or lower the predictor's learning rate."
            )
        return errors.reshape(self._leading_shape(observations))

    def scale(self, errors: Array) -> np.ndarray:
        """Divides one rollout's errors [T, B] by the running deviation of their discounted sums."""
        if np.ndim(errors) != 2:
            raise ValueError(
                f"Expected two leading axes, time and then environments, but got {np.shape(errors)}."
            )
        return self.compiled_scale(np.asarray(errors, np.float32)).numpy()

    def deviation_of_sums(self) -> tf.Tensor:
        """Returns the running standard deviation that `scale` last divided by."""
        return tf.cast(tf.sqrt(self.sum_moments.variance), tf.float32)

    def rewards(self, observations: Array) -> np.ndarray:
        """Returns the bonus [T, B] of the observations that a rollout's actions led to.

        It updates both normalisers.
        """
        rewards = self.scale(self.errors(observations))
        self.observe(observations)
        return rewards

    def train(self, observations: Array, budget_spent: float = 0.0) -> np.ndarray:
        """Takes one gradient step on the observations' mean error, and returns their errors before it."""
        errors, _ = self.descend(observations, budget_spent)
        return errors.numpy().reshape(self._leading_shape(observations))

    def descend(
        self, observations: Array, budget_spent: float = 0.0, weights: Array = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes `train`'s step. The flat errors and their mean stay tensors, so no GPU is awaited.

        `weights` [N] multiply the errors in that mean.
        """
        return self.compiled_train(self._batch(observations), tf.constant(budget_spent, tf.float32), weights)

    def _make_network(self, hidden_layers: int) -> keras.Model:
        """Builds the target (no hidden layers, Table 6 of the thesis) or the predictor (two, Table 7)."""
        settings, shape = self._settings, self.encoder.encoded_shape
        torso = bonus_torso(self._spec, self.encoder, settings)
        hidden = torsos.mlp([settings.bonus_features] * hidden_layers, "relu", "orthogonal")
        output = torsos.mlp([settings.bonus_features], None, "orthogonal")
        return keras.Sequential([keras.Input(shape), torso, hidden, output])

    def _errors(self, batch: tf.Tensor) -> tf.Tensor:
        return in_shards(self._squared_differences, batch, self._shards)

    def _squared_differences(self, batch: tf.Tensor) -> tf.Tensor:
        inputs = self.encoder(batch)
        return tf.reduce_mean(
            tf.square(self.predictor(inputs) - tf.stop_gradient(self.target(inputs))), axis=-1
        )

    def _train(
        self, batch: tf.Tensor, budget_spent: tf.Tensor, weights: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            errors = self._errors(batch)
            loss = tf.reduce_mean(errors if weights is None else weights * errors)
        self.optimizer.descend(tape, loss, budget_spent)
        return errors, loss

    def _scale(self, errors: tf.Tensor) -> tf.Tensor:
        """Divides the errors by the running deviation of their discounted sums u.

        u ← γ·u + δ runs forwards in time, for each environment, and is never reset.
        """
        carried, size = self.discounted_sums.read_value(), tf.shape(errors)[1]
        # The sums start from zero at first, and again if the number of environments has changed.
        start = tf.cond(tf.size(carried) == size, lambda: carried, lambda: tf.zeros([size], tf.float64))
        discount = self._settings.intrinsic_discount
        sums = scan(lambda before, row: discount * before + row, start, [tf.cast(errors, tf.float64)])
        self.discounted_sums.assign(sums[-1])
        self.sum_moments.update(tf.reshape(sums, [-1]))
        return errors / self.deviation_of_sums()

    def _leading_shape(self, observations: Array) -> tuple[int, ...]:
        shape, own = tuple(np.shape(observations)), self._spec.shape
        leading = shape[: len(shape) - len(own)]
        if (*leading, *own) != shape or 0 in leading:
            raise ValueError(
                f"Expected one or more observations of shape {own}, but got an array of shape {shape}."
            )
        return leading

    def _batch(self, observations: Array) -> np.ndarray:
        count = math.prod(self._leading_shape(observations))
        return np.asarray(observations, self._spec.dtype).reshape(count, *self._spec.shape)

    def _chunks(self, observations: Array) -> Iterator[np.ndarray]:
        batch = self._batch(observations)
        size = max(1, CHUNK_ELEMENTS // math.prod(self.encoder.encoded_shape))
        return (batch[start : start + size] for start in range(0, len(batch), size))
