"""Errors whose message is meant for the user, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input, found before any work starts. The message names the cause and the remedy."""


class RunError(RuntimeError):
    """Work that had started cannot go on."""


class DivergedError(RunError):
    """A loss or a gradient is not finite."""


def suggestion(mistyped: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence to append to a message, or nothing if no known name is close."""
    matches = difflib.get_close_matches(mistyped, list(known), n=1)
    return f" Did you mean {prefix}{matches[0]}?" if matches else ""
