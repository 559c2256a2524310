"""Calls compiled functions without tf.function's argument checks, which cost more than a small network."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tree
from tensorflow.python.eager import context, execute
from tensorflow.python.framework.ops import EagerTensor

from rl_core.trajectory import Array

_SERIAL_EXECUTOR = "SINGLE_THREADED_EXECUTOR"


class DirectCall:
    """A function that is compiled for one signature.

    It takes arrays or tensors that match the signature, in order, and returns a list of tensors.
    """

    def __init__(
        self, function: Callable[..., Sequence[tf.Tensor]], *signature: tf.TensorSpec, serial: bool = False
    ) -> None:
        """Traces `function`. With `serial`, one thread runs its ops in turn, if they are all on the CPU."""
        self._concrete = tf.function(function, autograph=False).get_concrete_function(*signature)
        self._run = _runner(self._concrete, serial)

    def __call__(self, *arrays: Array) -> Sequence[tf.Tensor]:
        return self._run([_as_tensor(array) for array in arrays])


class Compiled:
    """A tf.function that is cheap to call eagerly with nests of arrays. No gradient passes such a call.

    It has the attributes of that tf.function, which also serves every other kind of call.
    """

    def __init__(self, function: Callable[..., Any], serial: bool = False, **options: Any) -> None:
        """Takes `DirectCall`'s `serial`, and tf.function's options."""
        self.function = tf.function(function, autograph=False, **options)
        self._serial = serial
        self._traces: dict[str, tuple[Any, Callable[..., Sequence[tf.Tensor]]]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "function"), name)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        arrays = [leaf for leaf in tree.flatten(arguments) if leaf is not None]
        is_plain = not named and all(isinstance(array, np.ndarray | EagerTensor) for array in arrays)
        if not (is_plain and tf.executing_eagerly()) or tf.config.functions_run_eagerly():
            return self.function(*arguments, **named)
        tensors = [_as_tensor(array) for array in arrays]
        layout = repr(tree.map_structure(lambda leaf: leaf is None, arguments))
        key = layout + repr([(tensor._shape_tuple(), tensor._datatype_enum()) for tensor in tensors])
        if key not in self._traces:
            concrete = self.function.get_concrete_function(*arguments)
            self._traces[key] = concrete.structured_outputs, _runner(concrete, self._serial)
        structure, run = self._traces[key]
        results = iter(run(tensors))
        return tree.map_structure(lambda leaf: None if leaf is None else next(results), structure)


def _as_tensor(array: Array) -> tf.Tensor:
    """Returns `tf.constant(array)` of an array or a tensor, without its checks. It must run eagerly."""
    return array if isinstance(array, EagerTensor) else EagerTensor(array, context.context().device_name)


def _runner(concrete: Any, serial: bool) -> Callable[[Sequence[tf.Tensor]], Sequence[tf.Tensor]]:
    concrete.add_to_graph()
    eager = context.context()
    config = tf.compat.v1.ConfigProto.FromString(eager.function_call_options.config_proto_serialized)
    # TensorFlow's usual executor hands each op to a pool of threads, which takes longer than a small op does.
    if serial and _is_on_host(concrete):
        config.experimental.executor_type = _SERIAL_EXECUTOR
    options = "executor_type", config.experimental.executor_type, "config_proto", config.SerializeToString()
    name, count, captures = concrete.name.decode(), len(concrete.outputs), concrete.captured_inputs
    return lambda tensors: execute.execute(name, count, [*tensors, *captures], options, eager) or []


def _is_on_host(concrete: Any) -> bool:
    placed = [*concrete.captured_inputs, *concrete.graph.get_operations()]
    devices = {context.context().device_name, *(thing.device for thing in placed)} - {""}
    return not tf.config.get_visible_devices("GPU") and all(name.endswith("CPU:0") for name in devices)
