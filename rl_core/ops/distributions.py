"""Action distributions, each described by one tensor of parameters along its last axis."""

import itertools
import math
from collections.abc import Sequence

import tensorflow as tf

from rl_core.environments.action_specs import (
    ActionSpec,
    BoxActions,
    DiscreteActions,
    MultiDiscreteActions,
    NestedActions,
)
from rl_core.ops.replicas import HOST

MASKED_LOGIT = -1e9
"""The logit of an action that is not allowed. Its probability is exactly 0, and unlike −∞ it gives no NaN."""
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
        return tf.argmax(_with_gumbel_noise(self.logits, seed), axis=-1, output_type=tf.int32)


def _with_gumbel_noise(logits: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
    """Returns scores whose argmax is a sample. Unlike tf.random.categorical, that is always in range."""
    draw = tf.random.uniform if seed is None else tf.random.stateless_uniform
    return logits - tf.math.log(-tf.math.log(draw(tf.shape(logits), seed=seed, minval=1e-30)))


class MultiCategorical:
    """Independent categorical distributions, whose parameters are their logits, one after another."""

    def __init__(self, parameters: tf.Tensor, counts: Sequence[int]) -> None:
        self.logits = parameters
        # Neighbours of one size share their ops, so a hundred switches cost little more than one.
        self._runs = [(len(list(run)), count) for count, run in itertools.groupby(counts)]
        self._groups = [Categorical(logits) for logits in self._grouped(parameters)]

    def log_prob(self, actions: tf.Tensor) -> tf.Tensor:
        pairs = zip(self._groups, tf.split(actions, [length for length, _ in self._runs], -1), strict=True)
        return tf.add_n([tf.reduce_sum(group.log_prob(taken), -1) for group, taken in pairs])

    def entropy(self) -> tf.Tensor:
        return tf.add_n([tf.reduce_sum(group.entropy(), -1) for group in self._groups])

    def mode(self) -> tf.Tensor:
        return self._best(self.logits)

    def sample(self, seed: tf.Tensor | None) -> tf.Tensor:
        return self._best(_with_gumbel_noise(self.logits, seed))

    def _best(self, scores: tf.Tensor) -> tf.Tensor:
        return tf.concat([tf.argmax(group, -1, tf.int32) for group in self._grouped(scores)], -1)

    def _grouped(self, scores: tf.Tensor) -> list[tf.Tensor]:
        pieces = tf.split(scores, [length * count for length, count in self._runs], -1)
        leading = [-1 if size is None else size for size in scores.shape[:-1]]
        return [tf.reshape(piece, (*leading, *run)) for piece, run in zip(pieces, self._runs, strict=True)]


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


class Product:
    """The distribution of a Dict or Tuple action, whose parts are independent."""

    def __init__(self, parameters: tf.Tensor, actions: NestedActions) -> None:
        self._actions = actions
        self.parts = [distribution_for(part.spec, parameters[..., part.parameters]) for part in actions.parts]

    def log_prob(self, actions: tf.Tensor) -> tf.Tensor:
        pairs = zip(self.parts, split_actions(self._actions, actions), strict=True)
        return tf.add_n([part.log_prob(taken) for part, taken in pairs])

    def entropy(self) -> tf.Tensor:
        return tf.add_n([part.entropy() for part in self.parts])

    def mode(self) -> tf.Tensor:
        return join_actions(self._actions, [part.mode() for part in self.parts])

    def sample(self, seed: tf.Tensor | None) -> tf.Tensor:
        with tf.device(HOST):  # With one seed, the parts' draws would be correlated.
            seeds = [None if seed is None else seed + [index, 0] for index in range(len(self.parts))]  # noqa: RUF005
        return join_actions(
            self._actions, [part.sample(s) for part, s in zip(self.parts, seeds, strict=True)]
        )


Distribution = Categorical | MultiCategorical | Gaussian | Product


def distribution_for(actions: ActionSpec, parameters: tf.Tensor) -> Distribution:
    if isinstance(actions, DiscreteActions):
        return Categorical(parameters)
    if isinstance(actions, MultiDiscreteActions):
        return MultiCategorical(parameters, actions.counts)
    return Gaussian(parameters) if isinstance(actions, BoxActions) else Product(parameters, actions)


def split_actions(spec: ActionSpec, actions: tf.Tensor) -> list[tf.Tensor]:
    """Returns each part of the policy's actions, in the part's own shape and type."""
    if not isinstance(spec, NestedActions):
        return [actions]
    return [
        tf.cast(actions[..., columns if part.shape else columns.start], part.dtype)
        for _, part, columns, _ in spec.parts
    ]


def join_actions(spec: ActionSpec, parts: Sequence[tf.Tensor]) -> tf.Tensor:
    """Undoes `split_actions`."""
    if not isinstance(spec, NestedActions):
        return parts[0]
    pairs = zip(spec.parts, parts, strict=True)
    return tf.concat([tf.cast(x if part.spec.shape else x[..., None], spec.dtype) for part, x in pairs], -1)
