"""Keeps small gradients from vanishing in float16 (Micikevicius et al., 2018, section 3.2)."""

import tensorflow as tf

_FIRST, _LEAST, _MOST, _STEPS_TO_DOUBLE = 2.0**15, 2.0**-10, 2.0**24, 2000


class LossScale:
    """It is no tf.Module, so a checkpoint works with or without it. It finds its level in a few steps."""

    def __init__(self) -> None:
        self.factor = tf.Variable(_FIRST, trainable=False)

    def adapt(self, is_finite: tf.Tensor) -> tf.Tensor:
        """Takes whether the gradient was finite. Returns whether the scale is to blame if it was not."""
        factor = self.factor.read_value()
        grown = tf.minimum(factor * 2 ** (1 / _STEPS_TO_DOUBLE), _MOST)
        self.factor.assign(tf.where(is_finite, grown, tf.maximum(factor / 2, _LEAST)))
        return ~is_finite & (factor > _LEAST)
