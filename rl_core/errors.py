"""Errors whose message is meant for the user, without a traceback."""

import difflib
import errno
import traceback
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input, found before any work starts. The message names the cause and the remedy."""


class RunError(RuntimeError):
    """Work that had started cannot go on."""


class DivergedError(RunError):
    """A loss or a gradient is not finite."""


def explain(error: BaseException) -> str:
    """Returns the message to exit with, after the traceback of any cause in code that is not ours."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"Error: the disk is full ({error}). What was saved is intact. Free some space, and run again."
    is_expected = isinstance(error, InputError | RunError | OSError)
    cause = error.__cause__ if is_expected else error
    return f"{''.join(traceback.format_exception(cause)) if cause else ''}Error: {error}"


def suggestion(mistyped: str, known: Iterable[str], prefix: str = "") -> str:
    """Returns a "Did you mean" sentence to append to a message, or "" if no known name is close."""
    matches = difflib.get_close_matches(mistyped, list(known), n=1)
    return f" Did you mean {prefix}{matches[0]}?" if matches else ""
