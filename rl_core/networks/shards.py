"""Spreads a batch over CPU cores."""

from collections.abc import Callable

import tensorflow as tf


def in_shards(function: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor, shards: int) -> tf.Tensor:
    """`function(batch)`, for a function that treats each row alone, as pieces that a graph runs side by side.

    Threads that share one convolution spend much of their time waiting for each other. These do not.
    """
    if shards == 1:
        return function(batch)
    size = tf.shape(batch)[0] if batch.shape[0] is None else batch.shape[0]
    pieces = tf.split(batch, [(size + index) // shards for index in range(shards)])
    return tf.concat([function(piece) for piece in pieces], axis=0)
