"""Turns observations, as the environment gives them, into a torso's input."""

from typing import NamedTuple

import tensorflow as tf

from rl_core.environments.specs import ObservationSpec
from rl_core.networks.cpu_kernels import halved, halved_shape


class Standardisation(NamedTuple):
    """A rule for standardising inputs: x ↦ clip((x − mean) / max(deviation, floor), ±clip)."""

    floor: float
    clip: float | None
    prior_count: float = 0.0


# Deviations are floored so that an input which rarely moves does not swamp the rest when it does.
# A vector input can leave the range seen so far by any amount. A pixel cannot.
PIXEL_RULE, VECTOR_RULE = Standardisation(floor=20.0, clip=None), Standardisation(floor=0.01, clip=10.0)


class RunningMoments(tf.keras.layers.Layer):
    """Tracks the mean and variance of each element over all the batches seen (Chan et al., 1979)."""

    def __init__(self, shape: tuple[int, ...], prior_count: float = 0.0) -> None:
        """Starts as if it had seen `prior_count` samples of mean 0 and variance 1."""
        super().__init__()
        self.count = tf.Variable(prior_count, dtype=tf.float64, trainable=False)
        self.mean = tf.Variable(tf.zeros(shape, tf.float64), trainable=False)
        self.variance = tf.Variable(tf.ones(shape, tf.float64), trainable=False)

    def update(self, batch: tf.Tensor) -> None:
        """Adds `batch`, of shape [N, ...], to the statistics."""
        mean, variance = tf.nn.moments(tf.cast(batch, tf.float64), axes=[0])
        size = tf.cast(tf.shape(batch)[0], tf.float64)
        share = size / self.count.assign_add(size)
        shift = mean - self.mean
        self.variance.assign((1 - share) * (self.variance + share * tf.square(shift)) + share * variance)
        self.mean.assign_add(share * shift)


class ObservationEncoder(tf.keras.layers.Layer):
    """Maps [N, ...] observations to float32: one-hot if discrete, scaled or standardised, channels last."""

    def __init__(self, spec: ObservationSpec, rule: Standardisation | None, halves: bool = False) -> None:
        """Standardises by `rule`, if any. With `halves`, images lose half their height and width first."""
        super().__init__()
        self._spec, self._rule, self._halves = spec, rule, halves
        shape = halved_shape(spec) if halves else spec.shape
        if spec.categories is not None:
            shape = (len(spec.categories),)
        self.moments = RunningMoments(shape, rule.prior_count) if rule else None
        if rule:
            # Kept ready in float32, since every step of every actor reads them.
            self.centre = tf.Variable(tf.zeros(shape), trainable=False)
            self.scale = tf.Variable(tf.ones(shape), trainable=False)
        self.encoded_shape = tuple(self(tf.zeros((1, *spec.shape), spec.dtype)).shape[1:])

    def call(self, observations: tf.Tensor) -> tf.Tensor:
        spec = self._spec
        inputs = self._as_floats(observations)
        if rule := self._rule:
            inputs = (inputs - self.centre) * self.scale
            inputs = inputs if rule.clip is None else tf.clip_by_value(inputs, -rule.clip, rule.clip)
        elif spec.is_pixels:
            inputs *= 1 / 255
        if spec.channels_first:
            # After the cast, because oneDNN transposes floats several times faster than Eigen does bytes.
            return tf.transpose(inputs, [0, 2, 3, 1])
        return inputs[..., None] if len(spec.shape) == 2 or inputs.shape.rank == 1 else inputs

    def update_statistics(self, observations: tf.Tensor) -> None:
        """Adds `observations`, with any leading axes, to the running statistics."""
        assert self.moments is not None and self._rule is not None
        self.moments.update(self._as_floats(tf.reshape(observations, (-1, *self._spec.shape))))
        self.centre.assign(tf.cast(self.moments.mean, tf.float32))
        self.scale.assign(
            1 / tf.maximum(tf.cast(tf.sqrt(self.moments.variance), tf.float32), self._rule.floor)
        )

    def _as_floats(self, observations: tf.Tensor) -> tf.Tensor:
        if (categories := self._spec.categories) is not None:
            return tf.one_hot(observations - categories.start, len(categories))
        return halved(self._spec, observations) if self._halves else tf.cast(observations, tf.float32)
