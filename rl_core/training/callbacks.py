"""Lets code outside the loop follow a run, and stop it."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rl_core.errors import InputError, RunError
from rl_core.settings.fields import listed
from rl_core.system.plugins import find_factory
from rl_core.training.run import Run


class Callback:
    """The base class of hooks that the learner calls between updates. Every method is optional.

    `run` has `.folder`, `.frames`, `.settings`, `.policy()` and `.stop()`.
    """

    def on_start(self, run: Run) -> None:
        """Is called before the first update, of a resumed run too."""

    def on_update(self, run: Run) -> None:
        """Is called after each update."""

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        """Receives each line of metrics before it is written, and may add numbers or text to it."""

    def on_evaluation(self, run: Run, result: dict[str, Any]) -> None:
        """Receives each result of `--evaluate_every`, as `rl_core.evaluate` returns it."""

    def on_checkpoint(self, run: Run, path: Path) -> None:
        """Receives the folder of each checkpoint once it is written."""

    def on_end(self, run: Run) -> None:
        """Is called after the last checkpoint and any export, however training ended."""


class UserCallback(Callback):
    """Wraps a user's callback, so that its first exception stops the run cleanly and is kept for later."""

    def __init__(self, callback: Callback) -> None:
        self._callback, self._has_started = callback, False
        self._failure: tuple[str, Exception] | None = None

    def on_start(self, run: Run) -> None:
        self._has_started = True
        self._call("on_start", run)

    def on_update(self, run: Run) -> None:
        self._call("on_update", run)

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        self._call("on_log", run, own := dict(metrics))
        for name, value in own.items():
            if name in metrics and metrics[name] is value:
                continue
            try:
                metrics[str(name)] = _loggable(value)
            except (TypeError, ValueError):
                problem = TypeError(f"the metric {name} must be one number or text, not {value!r:.80}")
                self._fail("on_log", run, problem)

    def on_evaluation(self, run: Run, result: dict[str, Any]) -> None:
        self._call("on_evaluation", run, dict(result))

    def on_checkpoint(self, run: Run, path: Path) -> None:
        self._call("on_checkpoint", run, path)

    def on_end(self, run: Run) -> None:
        if self._has_started:
            self._call("on_end", run)

    def raise_failure(self, run: Run) -> None:
        if self._failure:
            hook, error = self._failure
            raise RunError(
                f"The callback {type(self._callback).__name__} failed in {hook} with {type(error).__name__}: "
                f"{error}. The run is saved at {run.frames:,} frames in {run.folder}"
            ) from error

    def _call(self, hook: str, run: Run, *arguments: Any) -> None:
        try:
            if not self._failure or hook == "on_end":
                getattr(self._callback, hook)(run, *arguments)
        except Exception as error:
            self._fail(hook, run, error)

    def _fail(self, hook: str, run: Run, error: Exception) -> None:
        self._failure = self._failure or (hook, error)
        run.stop()


def user_callbacks(names: str, given: Iterable[Any] = ()) -> list[UserCallback]:
    """Makes the callbacks that `--callbacks` names, followed by the `given` instances or classes."""
    callbacks = []
    for entry in [*listed(names), *given]:
        found = find_factory(entry, "callbacks") if isinstance(entry, str) else entry
        try:
            callback = found() if callable(found) and not isinstance(found, Callback) else found
        except Exception as error:
            raise InputError(
                f"The callback {entry} cannot be made without arguments ({type(error).__name__}: {error}). "
                "Name a function that makes it, or in Python pass an instance."
            ) from error
        if not isinstance(callback, Callback):
            raise InputError(
                f"--callbacks lists {entry}, which is no rl_core.Callback. Subclass that, and write it as "
                "module:Class."
            )
        callbacks.append(UserCallback(callback))
    return callbacks


def _loggable(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    return number if math.isfinite(number := float(value)) else None
