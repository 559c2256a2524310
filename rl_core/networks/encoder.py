"""Turns observations, as the environment gives them, into a torso's input."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import tensorflow as tf

from rl_core.environments.specs import ObservationSpec
from rl_core.networks.actions import one_hot_each
from rl_core.networks.cpu_kernels import halved, halved_shape
from rl_core.networks.packing import Observations, unpack
from rl_core.stack import Layer


class Standardisation(NamedTuple):
    """A rule for standardising inputs: x ↦ clip((x − mean) / max(deviation, floor), ±clip)."""

    floor: float
    clip: float | None
    prior_count: float = 0.0


# Deviations are floored so that an input which rarely moves does not swamp the rest when it does.
# A vector input can leave the range seen so far by any amount. A pixel cannot.
PIXEL_RULE, VECTOR_RULE = Standardisation(floor=20.0, clip=None), Standardisation(floor=0.01, clip=10.0)


class RunningMoments(Layer):
    """Tracks the mean and variance of each element over all the batches seen (Chan et al., 1979)."""

    def __init__(self, shape: tuple[int, ...], prior_count: float = 0.0) -> None:
        """Starts as if it had seen `prior_count` samples of mean 0 and variance 1."""
        super().__init__()
        self.count = self.new_variable("count", (), prior_count, "float64")
        self.mean = self.new_variable("mean", shape, 0, "float64")
        self.variance = self.new_variable("variance", shape, 1, "float64")

    def update(self, batch: tf.Tensor) -> None:
        """Adds `batch`, of shape [N, ...], to the statistics."""
        mean, variance = tf.nn.moments(tf.cast(batch, tf.float64), axes=[0])
        size = tf.cast(tf.shape(batch)[0], tf.float64)
        share = size / self.count.assign_add(size)
        shift = mean - self.mean
        self.variance.assign((1 - share) * (self.variance + share * tf.square(shift)) + share * variance)
        self.mean.assign_add(share * shift)


class ObservationEncoder(Layer):
    """Maps [N, ...] observations to float32: one-hot if discrete, scaled or standardised, channels last."""

    def __init__(self, spec: ObservationSpec, rule: Standardisation | None, halves: bool = False) -> None:
        """Standardises by `rule`, if any. With `halves`, images lose half their height and width first."""
        super().__init__()
        self._given, self._rule, self._halves = spec, rule, halves
        if len(spec.channels) > 1 and spec.picture_shape:
            spec = dataclasses.replace(spec, shape=spec.picture_shape, channel_axes=(2,))
        self._spec = spec
        shape = halved_shape(spec) if halves else spec.shape
        if spec.is_categorical:
            shape = (sum(map(len, spec.each_categories or [spec.categories or ()])),)
        self.moments = RunningMoments(shape, rule.prior_count) if rule else None
        if rule:
            # Kept ready in float32, since every step of every actor reads them.
            self.centre = self.new_variable("centre", shape, 0)
            self.scale = self.new_variable("scale", shape, 1)
        self.encoded_shape = tuple(self(tf.zeros((1, *self._given.shape), spec.dtype)).shape[1:])

    def call(self, observations: tf.Tensor) -> tf.Tensor:
        spec = self._spec
        inputs = self._as_floats(observations)
        if rule := self._rule:
            inputs = (inputs - self.centre) * self.scale
            inputs = inputs if rule.clip is None else tf.clip_by_value(inputs, -rule.clip, rule.clip)
        elif spec.divisor != 1:
            inputs *= 1 / spec.divisor
        if spec.channels_first and spec.picture_shape:
            # After the cast, because oneDNN transposes floats several times faster than Eigen does bytes.
            return tf.transpose(inputs, [0, 2, 3, 1])
        needs_channel = len(spec.shape) == 2 and spec.picture_shape
        return inputs[..., None] if needs_channel or inputs.shape.rank == 1 else inputs

    def update_statistics(self, observations: tf.Tensor) -> None:
        """Adds `observations`, with any leading axes, to the running statistics."""
        assert self.moments is not None and self._rule is not None
        self.moments.update(self._as_floats(tf.reshape(observations, (-1, *self._given.shape))))
        self.centre.assign(tf.cast(self.moments.mean, tf.float32))
        self.scale.assign(
            1 / tf.maximum(tf.cast(tf.sqrt(self.moments.variance), tf.float32), self._rule.floor)
        )

    def _as_floats(self, observations: tf.Tensor) -> tf.Tensor:
        spec, given = self._spec, self._given
        if (categories := spec.categories) is not None:
            return tf.one_hot(observations - categories.start, len(categories))
        if each := spec.each_categories:
            return one_hot_each(tf.reshape(observations, (-1, len(each))), each)
        if given is not spec:  # A stack of colour frames, which join the channels.
            sides = [axis for axis in range(4) if axis not in given.channels]
            moved = tf.transpose(observations, [0, *(1 + axis for axis in (*sides, *given.channels))])
            observations = tf.reshape(moved, (-1, *spec.shape))
        return halved(spec, observations) if self._halves else tf.cast(observations, tf.float32)


class NestEncoder(Layer):
    """Encodes each leaf that a network reads, and joins them into one vector, which a torso may split."""

    def __init__(self, spec: ObservationSpec, make: Callable[[ObservationSpec], ObservationEncoder]) -> None:
        super().__init__()
        self._spec = spec
        self.encoders = [make(leaf.spec) for leaf in spec.inputs]
        self.encoded_shape = (sum(math.prod(shape) for shape in self.leaf_shapes),)

    @property
    def leaf_shapes(self) -> list[tuple[int, ...]]:
        return [encoder.encoded_shape for encoder in self.encoders]

    @property
    def moments(self) -> RunningMoments | None:
        """The first leaf's statistics, whose count is that of all."""
        return self.encoders[0].moments

    def call(self, observations: Observations) -> tf.Tensor:
        encoded = [encoder(leaf) for encoder, leaf in self._pairs(observations)]
        return tf.concat([tf.reshape(x, (-1, math.prod(x.shape[1:]))) for x in encoded], -1)

    def update_statistics(self, observations: tf.Tensor) -> None:
        """Adds `observations`, with any leading axes, to the running statistics."""
        for encoder, leaf in self._pairs(observations):
            encoder.update_statistics(leaf)

    def _pairs(self, observations: Observations) -> Iterator[tuple[ObservationEncoder, tf.Tensor]]:
        spec = self._spec
        read = [
            x for x, leaf in zip(unpack(spec, observations), spec.leaves, strict=True) if leaf in spec.inputs
        ]
        return zip(self.encoders, read, strict=True)


Encoder = ObservationEncoder | NestEncoder


def make_encoder(spec: ObservationSpec, make: Callable[[ObservationSpec], ObservationEncoder]) -> Encoder:
    """Returns the encoder of an observation, given a way to make that of one leaf."""
    return NestEncoder(spec, make) if spec.leaves else make(spec)
