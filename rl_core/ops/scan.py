"""A recursion over time that a GPU runs without waiting for the host."""

from collections.abc import Callable, Sequence

import tensorflow as tf


def scan(
    advance: Callable[..., tf.Tensor], start: tf.Tensor, rows: Sequence[tf.Tensor], reverse: bool = False
) -> tf.Tensor:
    """Returns the state after each time step, as `advance(state before, *that step's rows)`.

    `tf.scan` joins two conditions on the device, and reads the result back at every step. This loop has only
    its counter, which the host keeps.
    """
    known = rows[0].shape[0]
    length = tf.shape(rows[0])[0] if known is None else known
    inputs = [tf.TensorArray(x.dtype, length, element_shape=x.shape[1:]).unstack(x) for x in rows]

    def step(count: tf.Tensor, state: tf.Tensor, states: tf.TensorArray) -> tuple:
        time = length - 1 - count if reverse else count
        state = advance(state, *(x.read(time) for x in inputs))
        return count + 1, state, states.write(time, state)

    empty = tf.TensorArray(start.dtype, length, element_shape=start.shape)
    states = tf.while_loop(lambda *_: True, step, (0, start, empty), maximum_iterations=length)[-1].stack()
    states.set_shape([known, *start.shape])
    return states
