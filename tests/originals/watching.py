"""Reads intermediate values out of a real update, so that no test works them out a second time."""

import contextlib
from unittest import mock

import numpy as np
import tensorflow as tf


@contextlib.contextmanager
def watch(owner, name, argument=None):
    """Yields a list that gains the result of each call to `owner.name`, or its argument of that index.

    The values are NumPy arrays. It works inside a compiled function that is first traced in the block.
    """
    function, seen = getattr(owner, name), []

    def watched(*arguments, **keywords):
        result = function(*arguments, **keywords)
        value = result if argument is None else arguments[argument]

        def note(*arrays):
            seen.append(tf.nest.pack_sequence_as(value, [np.array(array) for array in arrays]))

        tf.numpy_function(note, tf.nest.flatten(value), [])
        return result

    with mock.patch.object(owner, name, watched):
        yield seen


def watch_gradients(optimizer):
    """Watches the gradients of each step, before clipping."""
    return watch(optimizer, "step", argument=0)


def take(seen):
    """Empties a list from `watch`, and returns what it held."""
    taken = seen.copy()
    seen.clear()
    return taken
