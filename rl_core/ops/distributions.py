"""Action distributions, each described by one tensor of parameters along its last axis."""

import math

import tensorflow as tf

from rl_core.environments.specs import ActionSpec, DiscreteActions

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class SeedStream(tf.Module):
    """Gives a new seed for each sample, also inside a compiled function. Checkpoints keep its position."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.position = tf.Variable([seed, 0], dtype=tf.int64, trainable=False)

    def next(self) -> tf.Tensor:
        return tf.identity(self.position.assign_add([0, 1]))


class Categorical:
    """A categorical distribution, whose parameters are logits."""

    def __init__(self, parameters: tf.Tensor) -> None:
        self.logits = parameters
        self.log_probs = tf.nn.log_softmax(parameters)
        self.probs = tf.exp(self.log_probs)

    def log_prob(self, actions: tf.Tensor) -> tf.Tensor:
        taken = tf.one_hot(actions, self.logits.shape[-1], dtype=self.logits.dtype)
        return tf.reduce_sum(taken * self.log_probs, axis=-1)

    def entropy(self) -> tf.Tensor:
        return -tf.reduce_sum(self.probs * self.log_probs, axis=-1)

    def mode(self) -> tf.Tensor:
        return tf.argmax(self.logits, axis=-1, output_type=tf.int32)

    def sample(self, seed: tf.Tensor | None) -> tf.Tensor:
        # Gumbel-max. Unlike tf.random.categorical, it stays in range whatever the logits are.
        draw = tf.random.uniform if seed is None else tf.random.stateless_uniform
        uniform = draw(tf.shape(self.logits), seed=seed, minval=1e-30)
        return tf.argmax(self.logits - tf.math.log(-tf.math.log(uniform)), axis=-1, output_type=tf.int32)


class Gaussian:
    """A diagonal Gaussian, whose parameters are the means, then the log standard deviations."""

    def __init__(self, parameters: tf.Tensor) -> None:
        self.mean, self.log_stddev = tf.split(parameters, 2, axis=-1)
        self.stddev = tf.exp(self.log_stddev)

    def log_prob(self, actions: tf.Tensor) -> tf.Tensor:
        squares = tf.square((actions - self.mean) / self.stddev)
        return -tf.reduce_sum(0.5 * squares + self.log_stddev + _HALF_LOG_TWO_PI, axis=-1)

    def entropy(self) -> tf.Tensor:
        return tf.reduce_sum(self.log_stddev + _HALF_LOG_TWO_PI + 0.5, axis=-1)

    def mode(self) -> tf.Tensor:
        return self.mean

    def sample(self, seed: tf.Tensor | None) -> tf.Tensor:
        """Draws a sample, through which no gradient flows."""
        draw = tf.random.normal if seed is None else tf.random.stateless_normal
        noise = draw(tf.shape(self.mean), seed=seed, dtype=self.mean.dtype)
        return tf.stop_gradient(self.mean + self.stddev * noise)


Distribution = Categorical | Gaussian


def distribution_for(actions: ActionSpec, parameters: tf.Tensor) -> Distribution:
    return Categorical(parameters) if isinstance(actions, DiscreteActions) else Gaussian(parameters)
