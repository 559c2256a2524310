"""Finds the user's own code, named as `module:Name` in a setting."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

from rl_core.errors import InputError

Factory = Callable[..., Any]

_SCRIPT = "__main__"
_registered: dict[tuple[str, str], Factory] = {}


def find_factory(reference: str, flag: str) -> Factory | None:
    """Imports the module before the colon. Returns its class or function of that name, if it has one."""
    if (flag, reference) in _registered:
        return _registered[flag, reference]
    module_name, _, name = reference.partition(":")
    try:
        found = getattr(importlib.import_module(module_name), name, None)
    except Exception as error:
        raise InputError(
            f"--{flag}={reference}: importing {module_name!r} failed ({type(error).__name__}: {error}). "
            "The module must be in the working directory, on PYTHONPATH or installed."
        ) from error
    return found if callable(found) else None


def is_from_script(reference: str) -> bool:
    """Returns whether `reference` names something that only the training script could reach."""
    return reference.startswith(f"{_SCRIPT}:")


@contextlib.contextmanager
def named(factory: str | Factory | None, flag: str) -> Iterator[str | None]:
    """Yields a `module:Name` that stands for `factory` within the block, since settings hold only text."""
    if factory is None or isinstance(factory, str):
        yield factory
        return
    # Keras layers are callable too.
    if not callable(factory) or (hasattr(factory, "trainable_weights") and not isinstance(factory, type)):
        raise InputError(
            f"{flag}= got an instance of {type(factory).__name__}, but several copies are needed. Pass its "
            "class, or a function that makes a new one at each call."
        )
    module, name = getattr(factory, "__module__", _SCRIPT), getattr(factory, "__name__", flag)
    is_importable = getattr(sys.modules.get(module), name, None) is factory
    reference = f"{module if is_importable else _SCRIPT}:{name}"
    _registered[flag, reference] = factory
    try:
        yield reference
    finally:
        _registered.pop((flag, reference), None)
