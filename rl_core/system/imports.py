"""Defers slow imports, and tells the user how to install optional ones."""

import importlib
import importlib.metadata
import shlex
import sys
from collections.abc import Callable
from typing import Any

from rl_core.system.machine import prepare_libraries


def lazy_attributes(package: str, **modules: str) -> Callable[[str], Any]:
    """Returns a module `__getattr__` that imports each name from its module when it is first asked for.

    A module that starts with a dot is relative to `package`.
    """

    def attribute(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        prepare_libraries()
        return getattr(importlib.import_module(modules[name], package), name)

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
    packages = [line.partition(";")[0].strip() for line in requirements if f'extra == "{extra}"' in line]
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [f".[{extra}]"])])
