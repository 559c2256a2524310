"""Defers slow imports, and tells the user how to install optional ones."""

import importlib
import importlib.metadata
import importlib.util
import os
import shlex
import sys
import textwrap
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from packaging.requirements import Requirement

from rl_core.errors import InputError
from rl_core.system.machine import prepare_libraries
from rl_core.system.streams import divert_native_stderr

DISTRIBUTION = "impala-acer-rnd"

_LONGEST_CAUSE = 300


def import_quietly(module: str, package: str | None = None) -> ModuleType:
    """Imports a module that may load TensorFlow, whose newer releases print before they read their level.

    Raises a NotInstalledError, with the remedy, if TensorFlow or Keras cannot be imported.
    """
    prepare_libraries()
    try:
        if "tensorflow" in sys.modules or os.environ["TF_CPP_MIN_LOG_LEVEL"] == "0":
            return importlib.import_module(module, package)
        with divert_native_stderr(Path(os.devnull)):
            return importlib.import_module(module, package)
    except Exception as error:
        if not _is_from_tensorflow(error):
            raise
        raise NotInstalledError(_explain_tensorflow(error)) from None


def _is_from_tensorflow(error: Exception) -> bool:
    """Returns whether TensorFlow or Keras is missing, or raised `error` while it was being imported."""
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)}
    if isinstance(error, ModuleNotFoundError):
        modules.add(error.name)
    return bool(modules & {"tensorflow", "keras"})


def _explain_tensorflow(error: Exception) -> str:
    cause = textwrap.shorten(f"{type(error).__name__}: {error}", _LONGEST_CAUSE)
    if (backend := os.environ["KERAS_BACKEND"]) != "tensorflow":
        return f"Keras cannot be imported on {backend} ({cause}). Set KERAS_BACKEND=tensorflow."
    packages = [str(need) for need in _requirements() if need.name in ("tensorflow", "keras", "numpy")]
    return (
        f"TensorFlow cannot be imported ({cause}). Use a new virtual environment, or restore the versions "
        f"that work together. Run: {_pip_install(packages or ['.'])}"
    )


def lazy_attributes(package: str, **modules: str) -> Callable[[str], Any]:
    """Returns a module `__getattr__` that imports each name from its module when it is first asked for.

    A module that starts with a dot is relative to `package`.
    """

    def attribute(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_quietly(modules[name], package), name)

    return attribute


def install_command(extra: str) -> str:
    """Returns the pip command that installs an extra.

    It names the extra's packages, so it works whether this one came from a clone, a wheel or a git URL.
    """
    without_extra = _requirements()
    packages = [str(need) for need in _requirements(extra) if need not in without_extra]
    return _pip_install(packages or [f".[{extra}]"])


def _requirements(extra: str = "") -> list[Requirement]:
    """Returns what this package and an extra need here. A clone that was never installed has no record."""
    try:
        declared = importlib.metadata.requires(DISTRIBUTION) or []
    except importlib.metadata.PackageNotFoundError:
        return []
    needs = []
    for need in map(Requirement, declared):
        if need.marker is None or need.marker.evaluate({"extra": extra}):
            need.marker = None
            needs.append(need)
    return needs


def _pip_install(packages: list[str]) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *packages])


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def require_reverb(user: str, otherwise: str) -> None:
    """Raises an InputError, which says that `user` needs Reverb, if that is not installed."""
    _require_old_stack("reverb", f"{user} needs Reverb", otherwise)


def require_tf_agents(user: str, otherwise: str) -> None:
    """Raises an InputError, which says that `user` needs TF-Agents, if that is not installed."""
    _require_old_stack("tf_agents", f"{user} needs TF-Agents", otherwise)


class NotInstalledError(InputError, ImportError):
    """A feature needs a package that this Python lacks."""


def _require_old_stack(module: str, need: str, otherwise: str) -> None:
    if not is_installed(module):
        raise NotInstalledError(
            f"{need}, which comes only with Python 3.10 or 3.11 on Linux x86-64: install this package there, "
            f"or {otherwise}."
        )
