"""Writes a policy for another runtime than TensorFlow, once that runtime has given the same outputs."""

import contextlib
import importlib
import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rl_core.errors import InputError
from rl_core.evaluation.agreement import policy_difference, sample_observations
from rl_core.evaluation.description import FILE_NAME, Description
from rl_core.evaluation.export import export_folder
from rl_core.evaluation.formats import CONVERTED, TOLERANCE, ConversionError, require_converter
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.system.streams import divert_native_stderr


def export_converted(
    network: PolicyNetwork, description: Description, path: Path, name: str, tolerance: float = TOLERANCE
) -> float:
    """Writes the policy to the folder `path` in the format `name`, or raises an InputError that says why not.

    Returns:
        The largest difference from the SavedModel's action distribution, on the inputs that were checked.
    """
    require_converter(name)
    file_name, observations = CONVERTED[name].file_name, sample_observations(description)
    with export_folder(path, description | {"format": name}, (FILE_NAME, file_name)) as draft:
        model, difference = _checked_model(network, name, observations)
        if difference > tolerance:
            raise InputError(
                f"In {name}, this policy differs from the SavedModel's by {difference:.1e}, and the limit is "
                f"{tolerance:g}. Nothing was written. Rounding can cause that: pass a larger --tolerance to "
                "accept it."
            )
        (draft / file_name).write_bytes(model)
    return difference


def _checked_model(network: PolicyNetwork, name: str, observations: np.ndarray) -> tuple[bytes, float]:
    with _silenced():
        converter = importlib.import_module(CONVERTED[name].converter)
        try:
            model = converter.convert(network)
            return model, policy_difference(network, converter.load(model), observations)
        except OSError:
            raise
        except Exception as error:  # Converters and runtimes raise anything from KeyError to their own types.
            reason = str(error) if isinstance(error, ConversionError) else _summary(error)
            others = " or ".join(
                f"--format={other}" for other in (*CONVERTED, "saved_model") if other != name
            )
            raise InputError(
                f"This policy cannot be converted to {name}: {reason}. Nothing was written. Try {others}. "
                "If the torso is your own, you can also replace the layer at fault and train again."
            ) from error


def _summary(error: Exception) -> str:
    return f"{type(error).__name__} ({' '.join(str(error).split())[:300]})"


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Hides the converters' logs, which hold whole graphs, unless TF_CPP_MIN_LOG_LEVEL=0 asks for them."""
    with contextlib.ExitStack() as stack:
        if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "0":
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable()
            stack.enter_context(divert_native_stderr(Path(os.devnull)))
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        yield
