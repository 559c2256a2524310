"""Lets a package name its public interface without loading TensorFlow, which takes seconds."""

import importlib
from collections.abc import Callable
from typing import Any

from rl_core.runtime import prepare_libraries


def lazy_attributes(package: str, **modules: str) -> Callable[[str], Any]:
    """A module `__getattr__` that takes each name from the given submodule, when it is first asked for."""

    def attribute(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        prepare_libraries()
        return getattr(importlib.import_module(f"{package}.{modules[name]}"), name)

    return attribute
