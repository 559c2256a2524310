"""Calls a compiled function without tf.function's argument checks, which cost more than a small network."""

from collections.abc import Callable, Sequence

import tensorflow as tf
from tensorflow.python.eager import context


class DirectCall:
    """Takes tensors that match the signature, in order, and returns the function's tensors as a list."""

    def __init__(self, function: Callable[..., Sequence[tf.Tensor]], *signature: tf.TensorSpec) -> None:
        self._concrete = tf.function(function, autograph=False).get_concrete_function(*signature)
        self._concrete.add_to_graph()
        self._name, self._captures = self._concrete.name, self._concrete.captured_inputs
        self._outputs = len(self._concrete.outputs)

    def __call__(self, *tensors: tf.Tensor) -> Sequence[tf.Tensor]:
        return context.context().call_function(self._name, [*tensors, *self._captures], self._outputs)
