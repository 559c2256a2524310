"""The base of the bonuses whose networks learn from an observation, an action and what followed."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from rl_core.bonuses.base import Batch
from rl_core.bonuses.batches import Pairs, embedded_size, valid_pairs
from rl_core.bonuses.built_in import BuiltIn
from rl_core.bonuses.networks import action_losses, two_layers
from rl_core.networks.cpu_kernels import in_shards
from rl_core.ops.optimizer import Optimizer
from rl_core.trajectory import Array

Loss = tuple[tf.Tensor, dict[str, tf.Tensor]]


class TransitionBonus(BuiltIn):
    """Trains on valid transitions, and pays `_bonuses` for them. A row between episodes gets neither."""

    features: Callable[[tf.Tensor], tf.Tensor]
    """φ, of encoded observations."""
    optimizer: Optimizer

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        signature = Pairs(
            tf.TensorSpec((None, *self._spec.shape), self._spec.dtype),
            tf.TensorSpec([None], tf.int64),
            tf.TensorSpec([None], tf.int64),
            tf.TensorSpec((None, self._action_size)),
        )
        self._compiled_bonuses = tf.function(self._bonuses, [signature], autograph=False)
        self._compiled_step = tf.function(self._step, [signature], autograph=False)

    def train_on_transitions(self, batch: Batch) -> dict[str, Array]:
        return self._compiled_step(valid_pairs(self._read(batch))) if np.any(batch.valid) else {}

    def _rewards(self, batch: Batch) -> np.ndarray:
        bonuses = np.zeros(batch.valid.shape)
        if pieces := [self._compiled_bonuses(piece) for piece in valid_pairs(batch).pieces()]:
            bonuses.T[batch.valid.T] = np.concatenate(pieces)
        return bonuses

    def _bonuses(self, pairs: Pairs) -> tf.Tensor:
        raise NotImplementedError

    def _loss(self, pairs: Pairs) -> Loss:
        raise NotImplementedError

    def _step(self, pairs: Pairs) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss, metrics = self._loss(pairs)
        self.optimizer.descend(tape, loss, tf.constant(0.0))
        return metrics

    def _embed(self, states: tf.Tensor, network: Callable[[tf.Tensor], tf.Tensor] | None = None) -> tf.Tensor:
        encoder, features = self.encoder, network or self.features
        assert encoder is not None
        return in_shards(lambda shard: features(encoder(shard)), states, self._shards)

    def _ends(self, pairs: Pairs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns φ(x_t) and φ(x_{t+1})."""
        features = self._embed(pairs.states)
        return tf.gather(features, pairs.before), tf.gather(features, pairs.after)

    @property
    def _action_size(self) -> int:
        return embedded_size(self._actions)

    def _inverse_model(self, size: int, hidden: int) -> keras.Model:
        """Builds the network that tells the action from the features at both ends."""
        return two_layers(2 * size, hidden, self._action_size)

    def _inverse_loss(
        self, model: keras.Model, before: tf.Tensor, after: tf.Tensor, pairs: Pairs
    ) -> tf.Tensor:
        return tf.reduce_mean(
            action_losses(self._actions, model(tf.concat([before, after], 1)), pairs.actions)
        )
