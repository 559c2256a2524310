"""The formats that a policy can be converted to, described without loading TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rl_core.errors import InputError
from rl_core.system.imports import NotInstalledError, install_command, is_installed

TOLERANCE = 1e-5
"""The default limit on how far a converted model's action distribution is from the SavedModel's."""
LARGEST_TOLERANCE = 1e-3
"""In any output, a larger difference than this is taken for a fault and not for rounding."""


class Format(NamedTuple):
    """A format of converted exports. Its key in `CONVERTED` is its `--format` and the name of its extra."""

    file_name: str
    runtime: str
    packages: tuple[str, ...]
    """The modules that its extra installs."""
    converter: str
    """The module whose `convert(network)` returns a model's bytes, and whose `load(model)` runs them."""


CONVERTED = {
    "tflite": Format("policy.tflite", "LiteRT", ("ai_edge_litert",), "rl_core.evaluation.to_tflite"),
    "onnx": Format("policy.onnx", "ONNX Runtime", ("tf2onnx", "onnxruntime"), "rl_core.evaluation.to_onnx"),
}


class ConversionError(Exception):
    """A converter failed, or its model is wrong. The message is a clause that says how."""


def require_converter(name: str) -> None:
    """Raises an InputError, with the install command, if the format's extra is missing."""
    if not all(map(is_installed, CONVERTED[name].packages)):
        raise NotInstalledError(f"--format={name} needs the {name} extra. Run: {install_command(name)}")


def converted_format(description: Mapping[str, Any]) -> str | None:
    """Returns the format that an export was converted to, or None if it is a SavedModel."""
    name = str(description.get("format"))
    return name if name in CONVERTED else None


def require_saved_model(folder: Path, description: Mapping[str, Any]) -> None:
    """Refuses a converted export, which is for another runtime than TensorFlow."""
    if name := converted_format(description):
        raise InputError(
            f"{folder} was exported with --format={name}: run its {CONVERTED[name].file_name} with "
            f"{CONVERTED[name].runtime}. To load or evaluate the policy here, pass the run's folder as "
            "--run_dir, or export it again without --format."
        )
