"""Converts a policy to ONNX, and runs the result in ONNX Runtime."""

import os
import re
from collections.abc import Callable, Collection

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from rl_core.evaluation.export import serving_function
from rl_core.evaluation.formats import ConversionError
from rl_core.networks.policy_network import PolicyNetwork

_OPSET = 17
_PREFIX = "next_"


def convert(network: PolicyNetwork) -> bytes:
    """Returns a model with the SavedModel's inputs, and its outputs as `_output_name` names them."""
    serve = serving_function(network)
    signature = serve.input_signature
    inputs = [spec.name for spec in signature]

    @tf.function(input_signature=signature, autograph=False)
    def renamed(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return {_output_name(name, inputs): x for name, x in serve.python_function(*tensors).items()}

    model, _ = tf2onnx.convert.from_function(renamed, signature, opset=_OPSET)
    # tf2onnx only logs an op that it cannot convert, and leaves it in the graph.
    if ops := {node.op_type for node in model.graph.node if not onnx.defs.has(node.op_type, node.domain)}:
        raise ConversionError(f"tf2onnx cannot translate {', '.join(sorted(ops))}")
    _remove_seeds(model.graph)
    for tensor in [*model.graph.input, *model.graph.output]:
        for axis in tensor.type.tensor_type.shape.dim[:1]:
            axis.dim_param = "batch"
    return model.SerializeToString()


def load(model: bytes) -> Callable[..., dict[str, np.ndarray]]:
    """Returns a function from the model's inputs to its outputs, both by the SavedModel's names."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or ONNX Runtime reports its use to Microsoft.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Training may be using the cores.
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [re.sub(f"^({_PREFIX})+", "", output.name) for output in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(None, inputs), strict=True))


def _output_name(name: str, inputs: Collection[str]) -> str:
    """Returns an output's name, with `next_` in front if an input has it: ONNX allows each name once."""
    while name in inputs:
        name = _PREFIX + name
    return name


def _remove_seeds(graph: onnx.GraphProto) -> None:
    """Leaves seeding to the runtime.

    tf2onnx writes "no seed" as 0. Each process would draw the same actions, and each part the same noise.
    """
    for node in graph.node:
        for attribute in [attribute for attribute in node.attribute if attribute.name == "seed"]:
            node.attribute.remove(attribute)
