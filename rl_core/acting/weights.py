"""Hands the learner's weights to the actors."""

import collections
import threading
from typing import Protocol

import keras
import tensorflow as tf

from rl_core.ops.compiled import DirectCall
from rl_core.transport.base import Weights


class WeightSource(Protocol):
    """Supplies an actor with weights."""

    def after(self, update: int, timeout: float = 0) -> tuple[int, Weights] | None:
        """Returns the learner's latest update and the weights to act with, once it is past `update`."""


class WeightStore:
    """A `WeightSource` of a network's weights from `lag` updates ago. Threads share the immutable tensors."""

    def __init__(self, network: keras.Model, version: int, lag: int = 0) -> None:
        self._history: collections.deque[Weights] = collections.deque(maxlen=lag + 1)
        variables = network.variables
        self._read = DirectCall(lambda: [variable.read_value() for variable in variables], serial=True)
        self._changed = threading.Condition()
        self.publish(version)

    def publish(self, version: int, ahead: int = 0) -> None:
        """Stores the network's current weights as `version`, and wakes the actors that wait for them.

        The actors take them for those of the update that is so many `ahead`.
        """
        weights = Weights(version, self._read())
        with self._changed:
            self._history.append(weights)
            self._update = version + ahead
            self._changed.notify_all()

    def after(self, update: int, timeout: float = 0) -> tuple[int, Weights] | None:
        with self._changed:
            has_newer = self._changed.wait_for(lambda: self._update > update, timeout)
            return (self._update, self._history[0]) if has_newer else None


def weight_loader(network: keras.Model) -> DirectCall:
    """Returns a compiled function that takes a tensor for each of the network's variables and assigns it."""
    variables = network.variables

    def load(*tensors: tf.Tensor) -> list[tf.Tensor]:
        for variable, tensor in zip(variables, tensors, strict=True):
            variable.assign(tensor)
        return []

    signature = [tf.TensorSpec(variable.shape, variable.dtype) for variable in variables]
    return DirectCall(load, *signature, serial=True)
