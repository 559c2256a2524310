"""Turns what Ray raises for a failed task into this project's errors."""

import contextlib
from collections.abc import Iterator

import ray

from rl_core.errors import InputError, RunError


@contextlib.contextmanager
def as_our_errors() -> Iterator[None]:
    """Re-raises Ray's errors as an InputError or a RunError."""
    try:
        yield
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError):
            raise InputError(str(error.cause)) from None
        name = "" if isinstance(error.cause, RunError) else f"{type(error.cause).__name__}: "
        raise RunError(f"{name}{error.cause}") from error
    except ray.exceptions.RayError as error:
        raise RunError(
            f"A worker or its node has died ({type(error).__name__}). The same command resumes."
        ) from error
