"""Torsos as users write them. Pass them as `tests.user_torsos:name`."""

import functools

import keras
import tensorflow as tf

layers = keras.layers


def dense(**options):
    return layers.Dense(6, "tanh", kernel_initializer=keras.initializers.GlorotUniform(5), **options)


def weight_decay():
    return dense(kernel_regularizer=keras.regularizers.L2(0.25))


def activity_cost():
    return dense(activity_regularizer=keras.regularizers.L2(50))


def non_negative():
    return dense(kernel_constraint=keras.constraints.NonNeg())


def with_training_mode():
    return keras.Sequential([layers.BatchNormalization(), dense(), layers.Dropout(0.5)])


def lstm():
    return layers.LSTM(3)


def with_rare_op():
    return keras.Sequential([dense(), layers.Lambda(lambda x: tf.math.bessel_i0e(x))])


def convolution_1d():
    return layers.Conv1D(2, 3)


def convolution_2d():
    return layers.Conv2D(2, 3)


def without_bias():
    return layers.Conv2D(2, 8, 4, use_bias=False)


backbone = functools.cache(dense)


def on_backbone():
    return keras.Sequential([backbone(), layers.ReLU()])


class OfCamera(layers.Layer):
    def __init__(self):
        super().__init__()
        self.mix = dense()

    def call(self, nest):
        assert (nest["view"].shape[1:], nest["high"].shape[1:]) == ((36, 40, 3), (2,))
        return self.mix(tf.concat([nest["view"][:, 0, 0], nest["high"]], -1))
