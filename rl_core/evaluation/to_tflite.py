"""Converts a policy to TensorFlow Lite's built-in ops, and runs the result in LiteRT."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from rl_core.evaluation.export import save_model
from rl_core.evaluation.formats import ConversionError
from rl_core.networks.policy_network import PolicyNetwork


def convert(network: PolicyNetwork) -> bytes:
    """Returns a model with the SavedModel's signature."""
    with tempfile.TemporaryDirectory() as folder:
        save_model(network, Path(folder))
        try:
            return tf.lite.TFLiteConverter.from_saved_model(folder).convert()
        except Exception as error:  # The converter's own class is private.
            if ops := re.findall(r"'tf\.(\w+)' op", str(error)):
                raise ConversionError(f"TensorFlow Lite lacks {', '.join(sorted(set(ops)))}") from error
            raise


def load(model: bytes) -> Callable[..., dict[str, np.ndarray]]:
    """Returns a function from the model's inputs to its outputs, both by name."""
    return Interpreter(model_content=model).get_signature_runner()
