"""The autoencoder whose code SimHash may count: Tang et al. (2017), section 2.3 and equation 3."""

import math

import keras
import numpy as np
import tensorflow as tf

from rl_core.bonuses.batches import in_chunks
from rl_core.bonuses.built_in import new_seed
from rl_core.environments.specs import ObservationSpec
from rl_core.networks import torsos
from rl_core.networks.encoder import Encoder
from rl_core.ops.distributions import SeedStream
from rl_core.ops.optimizer import Optimizer
from rl_core.settings.bonus import BonusSettings
from rl_core.settings.training import OptimizerSettings
from rl_core.trajectory import Array

SIDE, CODE_SIZE = 52, 256
_NOISE, _SATURATION_COST = 0.3, 10.0

layers = keras.layers


def saturation_loss(codes: tf.Tensor) -> tf.Tensor:
    """Returns 10·mean(min(b, 1 − b)²) for each code b, which pushes its entries to 0 and 1."""
    return _SATURATION_COST * tf.reduce_mean(tf.square(tf.minimum(codes, 1 - codes)), -1)


class BinaryAutoencoder(tf.Module):
    """Rebuilds an observation from a noisy code between 0 and 1. It implements `FrameModel`.

    A picture's error is its pixels' summed cross-entropy, and anything else's is half its squared error.
    """

    def __init__(
        self,
        spec: ObservationSpec,
        encoder: Encoder,
        settings: BonusSettings,
        optimization: OptimizerSettings,
    ) -> None:
        super().__init__()
        self._encode, shape = encoder.__call__, encoder.encoded_shape
        self._is_picture = spec.is_image and not spec.leaves
        if self._is_picture:
            down = [
                layers.Resizing(SIDE, SIDE),
                torsos.strided([(64, 5, 2)] * 2 + [(64, 3, 2)], [], "orthogonal", "elu"),
            ]
            up = [layers.Dense(1024, "elu"), layers.Reshape((4, 4, 64))]
            up += [layers.Conv2DTranspose(64, kernel, 2, activation="elu") for kernel in (4, 6, 6)]
            up += [layers.Conv2D(shape[2], 1), layers.Resizing(*shape[:2])]
        else:
            down = [torsos.mlp(settings.bonus_sizes, "elu", "orthogonal")]
            up = [torsos.mlp(settings.bonus_sizes, "elu", "orthogonal"), layers.Dense(math.prod(shape))]
            up.append(layers.Reshape(shape))
        self.code = keras.Sequential([keras.Input(shape), *down, layers.Dense(CODE_SIZE, "sigmoid")])
        self.decoder = keras.Sequential([keras.Input((CODE_SIZE,)), *up])
        self.optimizer = Optimizer(
            [*self.code.trainable_variables, *self.decoder.trainable_variables], optimization
        )
        self.seeds = SeedStream(new_seed())
        batch = [tf.TensorSpec((None, *spec.shape), spec.dtype)]
        self._compiled_errors = tf.function(lambda frames: self._terms(frames)[0], batch, autograph=False)
        self._compiled_descend = tf.function(self._descend, [*batch, tf.TensorSpec([None])], autograph=False)

    def errors(self, observations: Array) -> np.ndarray:
        return in_chunks(self._compiled_errors, observations)

    def descend(
        self, observations: Array, budget_spent: float = 0.0, weights: Array = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        return self._compiled_descend(observations, np.ones(1, np.float32) if weights is None else weights)

    def _descend(self, frames: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        noise = tf.random.stateless_uniform(
            (tf.shape(frames)[0], CODE_SIZE), self.seeds.next(), -_NOISE, _NOISE
        )
        with tf.GradientTape() as tape:
            errors, codes = self._terms(frames, noise)
            loss = tf.reduce_mean(weights * (errors + saturation_loss(codes)))
        self.optimizer.descend(tape, loss, tf.constant(0.0))
        return errors, loss

    def _terms(self, frames: tf.Tensor, noise: tf.Tensor | float = 0.0) -> tuple[tf.Tensor, tf.Tensor]:
        inputs = self._encode(frames)
        codes = self.code(inputs)
        outputs = self.decoder(codes + noise)
        if self._is_picture:
            errors = tf.nn.sigmoid_cross_entropy_with_logits(tf.clip_by_value(inputs, 0, 1), outputs)
        else:
            errors = 0.5 * tf.square(outputs - inputs)
        return tf.reduce_sum(errors, list(range(1, errors.shape.rank))), codes
