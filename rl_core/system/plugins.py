"""Finds the user's own code, named as `module:Name` in a setting."""

import contextlib
import contextvars
import functools
import hashlib
import importlib
import inspect
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

from rl_core.errors import InputError

Factory = Callable[..., Any]

_SCRIPT, _UNKNOWN, _LONGEST_ARGUMENTS = "__main__", "?", 200
# Each call of `train` sees its own, in whichever thread it runs. Its actors get a copy of its context.
_registered: contextvars.ContextVar[Mapping[tuple[str, str], Factory]] = contextvars.ContextVar(
    "registered", default=MappingProxyType({})
)


def find_factory(reference: str, flag: str) -> Factory | None:
    """Imports the module before the colon. Returns its class or function of that name, if it has one."""
    if registered := _registered.get().get((flag, reference)):
        return registered
    return found if callable(found := find_object(reference, flag)) else None


def find_object(reference: str, flag: str) -> Any:
    """Imports the module before the colon. Returns what it holds under the name after it, or None."""
    module_name, _, name = reference.partition(":")
    try:
        return getattr(importlib.import_module(module_name), name, None)
    except Exception as error:
        raise InputError(
            f"--{flag}={reference}: importing {module_name!r} failed ({type(error).__name__}: {error}). "
            "The module must be in the working directory, on PYTHONPATH or installed."
        ) from error


def is_from_script(reference: str) -> bool:
    """Returns whether `reference` names something that only the training script could reach."""
    return reference.startswith(f"{_SCRIPT}:")


def is_ambiguous(reference: str) -> bool:
    """Returns whether the name leaves out what its code does: that of a lambda, a closure or a method, or of
    a partial with such an argument or a bare object."""
    factories = [factory for (_, name), factory in _registered.get().items() if name == reference]
    has_state = any(map(_has_state, factories))
    return is_from_script(reference) and (has_state or "<lambda>" in reference or _UNKNOWN in reference)


def importable_name(thing: Any) -> str | None:
    """Returns the `module:Name` by which another process can import a class or a function, if it can."""
    module, name = sys.modules.get(getattr(thing, "__module__", "")), getattr(thing, "__name__", "")
    spec = getattr(module, "__spec__", None)  # A script that runs with -m has its real name only here.
    return f"{spec.name}:{name}" if spec and getattr(module, name, None) is thing else None


@contextlib.contextmanager
def named(
    factory: str | Factory | None, flag: str, stored: str | None = None, place: str = ""
) -> Iterator[str | None]:
    """Yields a `module:Name` that stands for `factory` within the block, since settings hold only text.

    A partial's name lists its arguments, unless `stored` is the bare name that the first release gave it.
    """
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
    reference = f"{module}:{name}" if is_importable else f"{_SCRIPT}:{name}{place}"
    if not hasattr(factory, "__name__") and reference not in (stored or "").split(","):
        reference = f"{_SCRIPT}:{_as_call(factory)}{place}"
    token = _registered.set({**_registered.get(), (flag, reference): factory})
    try:
        yield reference
    finally:
        _registered.reset(token)


@contextlib.contextmanager
def named_wrappers(values: dict[str, Any], stored: str | None = None) -> Iterator[dict[str, Any]]:
    """Yields settings' `values`, with a `module:Name` for each class or function in `wrappers`."""
    wrappers = values.get("wrappers")
    if wrappers is None or isinstance(wrappers, str):
        yield values
        return
    with contextlib.ExitStack() as stack:
        # The place tells two lambdas apart.
        each = enumerate([wrappers] if callable(wrappers) else wrappers)
        names = [stack.enter_context(named(w, "wrappers", stored, f"#{i}")) for i, w in each]
        yield values | {"wrappers": names}


def _has_state(function: Any) -> bool:
    return bool(getattr(function, "__closure__", None)) or inspect.ismethod(function)


def _as_call(thing: Any) -> str:
    """Describes a partial as the call that it makes, and anything else by its name if it has one."""
    if not isinstance(thing, functools.partial):
        has_state = not hasattr(thing, "__name__") or _has_state(thing)
        return getattr(thing, "__name__", type(thing).__name__) + f"({_UNKNOWN})" * has_state
    keywords = [f"{name}={_as_text(value)}" for name, value in sorted(thing.keywords.items())]
    # Commas separate tasks and wrappers.
    arguments = ";".join([*map(_as_text, thing.args), *keywords]).replace(",", ";")
    if len(arguments) > _LONGEST_ARGUMENTS:
        arguments = hashlib.sha256(arguments.encode()).hexdigest()[:16] + _UNKNOWN * (_UNKNOWN in arguments)
    return f"{_as_call(thing.func)}({arguments})"


def _as_text(argument: Any) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else _as_call(value)

    try:
        return json.dumps(argument, default=plain, separators=(",", "="), sort_keys=True)
    except (TypeError, ValueError):  # Its keys are not text, or it holds itself.
        return _UNKNOWN
