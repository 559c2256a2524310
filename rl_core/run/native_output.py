"""Keeps the C++ libraries' chatter off the terminal. Reverb has no switch for its own."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_STDERR = 2


@contextlib.contextmanager
def divert_native_stderr(path: Path) -> Iterator[None]:
    """Appends what native code writes to stderr to `path`. Python's `sys.stderr` stays where it was."""
    with contextlib.ExitStack() as stack:
        original = stack.enter_context(
            os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace")
        )
        if sys.stderr is sys.__stderr__:
            stack.enter_context(contextlib.redirect_stderr(original))
        stack.callback(os.dup2, original.fileno(), _STDERR)
        with path.open("ab") as log:
            os.dup2(log.fileno(), _STDERR)
        yield
