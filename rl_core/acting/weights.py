"""Hands the learner's weights to the actors."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf


class Weights(NamedTuple):
    version: int
    """The number of updates that led to them."""
    tensors: Sequence[tf.Tensor]


class WeightBoard:
    """The newest whole set of a network's weights. Tensors are immutable, so threads share them."""

    def __init__(self, network: tf.keras.Model, version: int) -> None:
        variables = network.variables
        read = tf.function(lambda: [variable.read_value() for variable in variables], autograph=False)
        self._read = read.get_concrete_function()
        self._changed = threading.Condition()
        self.publish(version)

    def publish(self, version: int) -> None:
        weights = Weights(version, self._read())
        with self._changed:
            self._newest = weights
            self._changed.notify_all()

    def newer_than(self, version: int, timeout: float = 0) -> Weights | None:
        with self._changed:
            is_newer = self._changed.wait_for(lambda: self._newest.version > version, timeout)
            return self._newest if is_newer else None


def weight_loader(network: tf.keras.Model) -> Callable[..., None]:
    """A compiled function that takes a tensor for each of the network's variables and assigns it."""
    variables = network.variables

    def load(*tensors: tf.Tensor) -> None:
        for variable, tensor in zip(variables, tensors, strict=True):
            variable.assign(tensor)

    signature = [tf.TensorSpec(variable.shape, variable.dtype) for variable in variables]
    return tf.function(load, autograph=False).get_concrete_function(*signature)
