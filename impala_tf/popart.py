"""PopArt, which keeps value targets at unit scale: Hessel et al. (2019), section 3."""

import tensorflow as tf

from rl_core.networks.heads import linear_head
from rl_core.ops.masking import masked
from rl_core.ops.replicas import sum_over_replicas
from rl_core.stack import Layer, as_tf_variable

_LEAST_SCALE, _MOST_SCALE = 1e-4, 1e6


class PopArtHead(Layer):
    """Maps features to one value for each task, V = σ·n + μ, where n is a linear layer's output."""

    def __init__(self, tasks: int, scheme: str) -> None:
        super().__init__()
        self.linear = linear_head(tasks, scheme)
        self.mean = self.new_variable("mean", (tasks,), 0, "float64")
        self.mean_square = self.new_variable("mean_square", (tasks,), 1, "float64")
        # μ and σ in float32, since TensorFlow Lite has no float64.
        self.shift = self.new_variable("shift", (tasks,), 0)
        self.scale = self.new_variable("scale", (tasks,), 1)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.scale * self.linear(features) + self.shift

    def own(self, each: tf.Tensor, task_ids: tf.Tensor) -> tf.Tensor:
        """Picks, from a last axis of tasks, the entry of each of the unrolls [B]."""
        return tf.reduce_sum(each * tf.one_hot(task_ids, self.mean.shape[0]), axis=-1)

    def update(self, targets: tf.Tensor, valid: tf.Tensor, task_ids: tf.Tensor, rate: float) -> None:
        """Moves each task's statistics towards its targets [T, B], and leaves every value as it was.

        One unroll makes μ ← μ + β·(mean v − μ). A batch's unrolls have no order, so k of one task make the
        mean over all orders: a step of 1 − (1 − β)^k towards the mean of their means.
        """
        valid = valid & tf.math.is_finite(targets)
        targets, rows = (tf.cast(x, tf.float64) for x in (masked(targets, valid), valid))
        lengths = tf.reduce_sum(rows, axis=0)
        members = tf.one_hot(task_ids, self.mean.shape[0], dtype=tf.float64)
        # Over each task's unrolls: their number, and the sums of their means of v and of v².
        count, *totals = sum_over_replicas(
            [
                tf.linalg.matvec(members, tf.reduce_sum(x, axis=0) / tf.maximum(lengths, 1), transpose_a=True)
                for x in (rows, targets, tf.square(targets))
            ]
        )
        step = 1 - tf.pow(tf.constant(1 - rate, tf.float64), count)
        mean, mean_square = (
            moment.assign_add(step * (total / tf.maximum(count, 1) - moment))
            for moment, total in zip((self.mean, self.mean_square), totals, strict=True)
        )
        deviation = tf.sqrt(tf.maximum(mean_square - tf.square(mean), 0))
        self._rescale(
            tf.cast(mean, tf.float32),
            tf.cast(tf.clip_by_value(deviation, _LEAST_SCALE, _MOST_SCALE), tf.float32),
        )

    def _rescale(self, shift: tf.Tensor, scale: tf.Tensor) -> None:
        kernel, bias = as_tf_variable(self.linear.kernel), as_tf_variable(self.linear.bias)
        kernel.assign(kernel * (self.scale / scale))
        bias.assign(bias * (self.scale / scale) + (self.shift - shift) / scale)
        self.shift.assign(shift)
        self.scale.assign(scale)
