"""Imports the user's own code, named as `module:Name` in a setting."""

import importlib
from types import ModuleType

from rl_core.errors import InputError


def import_user_module(reference: str, flag: str) -> tuple[ModuleType, str]:
    """Returns the module before the colon, imported, and the name after it."""
    module_name, _, name = reference.partition(":")
    try:
        return importlib.import_module(module_name), name
    except Exception as error:
        raise InputError(
            f"--{flag}={reference}: importing {module_name!r} failed ({type(error).__name__}: {error}). "
            "The module must be in the working directory, on PYTHONPATH or installed."
        ) from error
