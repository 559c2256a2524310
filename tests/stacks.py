"""Marks for the tests that need what only the older stack has."""

import contextlib
import sys

import pytest

from rl_core.system.imports import NotInstalledError, is_installed

HAS_REVERB = is_installed("reverb")
needs_envpool = pytest.mark.skipif(sys.version_info < (3, 11), reason="EnvPool needs Python 3.11.")
needs_old_stack = pytest.mark.skipif(not HAS_REVERB, reason="It needs Reverb or TF-Agents.")
TRANSPORTS = [pytest.param("reverb", marks=needs_old_stack), "memory"]


@contextlib.contextmanager
def skipped_if_not_installed():
    """Skips the test if the code asks for the older stack, and this is the newer."""
    try:
        yield
    except NotInstalledError as error:
        if HAS_REVERB:
            raise
        pytest.skip(str(error))
