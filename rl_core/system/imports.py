"""Defers slow imports, and tells the user how to install optional ones."""

import importlib
import importlib.metadata
import importlib.util
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from packaging.requirements import Requirement

from rl_core.errors import InputError
from rl_core.system.machine import prepare_libraries
from rl_core.system.streams import divert_native_stderr


def import_quietly(module: str, package: str | None = None) -> ModuleType:
    """Imports a module that may load TensorFlow, whose newer releases print before they read their level."""
    prepare_libraries()
    if "tensorflow" in sys.modules or os.environ["TF_CPP_MIN_LOG_LEVEL"] == "0":
        return importlib.import_module(module, package)
    with divert_native_stderr(Path(os.devnull)):
        return importlib.import_module(module, package)


def lazy_attributes(package: str, **modules: str) -> Callable[[str], Any]:
    """Returns a module `__getattr__` that imports each name from its module when it is first asked for.

    A module that starts with a dot is relative to `package`.
    """

    def attribute(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_quietly(modules[name], package), name)

    return attribute


DISTRIBUTION = "impala-acer-rnd"


def install_command(extra: str) -> str:
    """Returns the pip command that installs an extra.

    It names the extra's packages, so it works whether this one came from a clone, a wheel or a git URL.
    """
    try:
        requirements = importlib.metadata.requires(DISTRIBUTION) or []
    except importlib.metadata.PackageNotFoundError:
        requirements = []
    packages = []
    for requirement in map(Requirement, requirements):
        marker, requirement.marker = requirement.marker, None
        if marker and marker.evaluate({"extra": extra}) and not marker.evaluate({"extra": ""}):
            packages.append(str(requirement))
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [f".[{extra}]"])])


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
