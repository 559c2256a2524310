"""Spreads a batch over CPU cores."""

import itertools
from collections.abc import Callable

import tensorflow as tf


def in_shards(function: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor, shards: int) -> tf.Tensor:
    """`function(batch)`, for a function that treats each row alone, as pieces that a graph runs side by side.

    Threads that share one convolution spend much of their time waiting for each other. These do not.
    """
    if shards == 1:
        return function(batch)
    size = tf.shape(batch)[0] if batch.shape[0] is None else batch.shape[0]
    edges = [index * size // shards for index in range(shards + 1)]
    # Convolutions refuse an empty batch, so an empty piece borrows a row and drops its result.
    return tf.concat(
        [
            function(batch[start : start + _at_least_one(end - start)])[: end - start]
            for start, end in itertools.pairwise(edges)
        ],
        axis=0,
    )


def _at_least_one(count: int | tf.Tensor) -> int | tf.Tensor:
    return max(count, 1) if isinstance(count, int) else tf.maximum(count, 1)
