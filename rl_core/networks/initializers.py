"""The two ways of drawing initial weights. Each layer needs an initializer object of its own."""

import math

import tensorflow as tf

# Keras widens a truncated normal to make up for the lost tails. The original IMPALA did not.
_TRUNCATED_VARIANCE = 0.87962566103423978**2


def hidden_initializer(scheme: str) -> tf.keras.initializers.Initializer:
    if scheme == "orthogonal":
        return tf.keras.initializers.Orthogonal(math.sqrt(2))
    return tf.keras.initializers.VarianceScaling(_TRUNCATED_VARIANCE, "fan_in", "truncated_normal")


def linear_head(size: int, scheme: str) -> tf.keras.layers.Dense:
    initializer = (
        tf.keras.initializers.Orthogonal(0.01) if scheme == "orthogonal" else hidden_initializer(scheme)
    )
    return tf.keras.layers.Dense(size, kernel_initializer=initializer)
