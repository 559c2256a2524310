"""The variational autoencoder whose means serve as features: Burda et al. (2018), section 2.1."""

import math

import keras
import tensorflow as tf

from rl_core.bonuses.built_in import new_seed
from rl_core.bonuses.networks import feature_network, leaky_relu
from rl_core.environments.specs import ObservationSpec
from rl_core.networks import torsos
from rl_core.networks.encoder import Encoder, ObservationEncoder
from rl_core.ops.distributions import Gaussian, SeedStream
from rl_core.settings.bonus import BonusSettings
from rl_core.stack import as_tf_variable

_DECODED_SIDE = 96
_LEAST_DEVIATION = 1e-6

layers = keras.layers


def kl_from_standard_normal(means: tf.Tensor, deviations: tf.Tensor) -> tf.Tensor:
    """Returns KL(N(μ, σ²) ‖ N(0, I)), summed over the last axis."""
    return tf.reduce_sum(0.5 * (tf.square(means) + tf.square(deviations) - 1) - tf.math.log(deviations), -1)


class Vae(tf.Module):
    """Encodes an observation as a Gaussian, and decodes a sample as another, with one learnt deviation."""

    def __init__(self, spec: ObservationSpec, encoder: Encoder, settings: BonusSettings, size: int) -> None:
        super().__init__()
        shape, self._size = encoder.encoded_shape, math.prod(encoder.encoded_shape)
        self.posterior = feature_network(spec, encoder, settings, 2 * size)
        self._pixel_step = None
        if spec.is_image and isinstance(encoder, ObservationEncoder):
            stack = _picture_decoder(shape)
            self._pixel_step = (lambda: tf.reduce_mean(encoder.scale)) if spec.dtype == "uint8" else None
        else:
            stack = [torsos.mlp(settings.bonus_sizes, leaky_relu, "orthogonal"), layers.Dense(self._size)]
        self.decoder = keras.Sequential([keras.Input((size,)), *stack, layers.Flatten()])
        self.bias, self.spread = tf.Variable(tf.zeros(self._size)), tf.Variable(1.0)
        self.seeds = SeedStream(new_seed())

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        weights = [*self.posterior.trainable_variables, *self.decoder.trainable_variables]
        return [*map(as_tf_variable, weights), self.bias, self.spread]

    def means(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.split(self.posterior(inputs), 2, 1)[0]

    def training_loss(self, inputs: tf.Tensor) -> tf.Tensor:
        """Returns the mean over encoded observations of the KL divergence less the log-likelihood."""
        means, spreads = tf.split(self.posterior(inputs), 2, 1)
        deviations = tf.nn.softplus(spreads) + _LEAST_DEVIATION
        sample = means + deviations * tf.random.stateless_normal(tf.shape(means), self.seeds.next())
        decoded, targets = self.decoder(sample) + self.bias, tf.reshape(inputs, (-1, self._size))
        if self._pixel_step:  # A density on whole numbers could grow without bound.
            targets += self._pixel_step() * tf.random.stateless_uniform(tf.shape(targets), self.seeds.next())
        log_deviation = tf.math.log(tf.nn.softplus(self.spread) + _LEAST_DEVIATION) * tf.ones_like(decoded)
        likelihood = Gaussian(tf.concat([decoded, log_deviation], 1)).log_prob(targets)
        return tf.reduce_mean(kl_from_standard_normal(means, deviations) - likelihood)


def _picture_decoder(shape: tuple[int, ...]) -> list[keras.layers.Layer]:
    height, width, channels = shape
    fit = layers.CenterCrop if max(height, width) <= _DECODED_SIDE else layers.Resizing
    return [
        layers.Dense(8 * 8 * 64, leaky_relu),
        layers.Reshape((8, 8, 64)),
        layers.Conv2DTranspose(128, 4, 2, "same", activation=leaky_relu),
        layers.Conv2DTranspose(64, 8, 2, "same", activation=leaky_relu),
        layers.Conv2DTranspose(channels, 8, 3, "same"),
        fit(height, width),
    ]
