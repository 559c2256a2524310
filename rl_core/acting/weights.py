"""Hands the learner's weights to the actors."""

import collections
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf


class Weights(NamedTuple):
    version: int
    """The number of updates that led to them."""
    tensors: Sequence[tf.Tensor]


class WeightBoard:
    """A network's weights, as they were `lag` updates ago. Tensors are immutable, so threads share them."""

    def __init__(self, network: tf.keras.Model, version: int, lag: int = 0) -> None:
        self._history: collections.deque[Weights] = collections.deque(maxlen=lag + 1)
        variables = network.variables
        read = tf.function(lambda: [variable.read_value() for variable in variables], autograph=False)
        self._read = read.get_concrete_function()
        self._changed = threading.Condition()
        self.publish(version)

    def publish(self, version: int) -> None:
        weights = Weights(version, self._read())
        with self._changed:
            self._history.append(weights)
            self._changed.notify_all()

    def after(self, update: int, timeout: float = 0) -> tuple[int, Weights] | None:
        """The learner's latest update and the weights to act with, once it has got past `update`."""
        with self._changed:
            has_news = self._changed.wait_for(lambda: self._history[-1].version > update, timeout)
            return (self._history[-1].version, self._history[0]) if has_news else None


def weight_loader(network: tf.keras.Model) -> Callable[..., None]:
    """A compiled function that takes a tensor for each of the network's variables and assigns it."""
    variables = network.variables

    def load(*tensors: tf.Tensor) -> None:
        for variable, tensor in zip(variables, tensors, strict=True):
            variable.assign(tensor)

    signature = [tf.TensorSpec(variable.shape, variable.dtype) for variable in variables]
    return tf.function(load, autograph=False).get_concrete_function(*signature)
