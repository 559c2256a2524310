"""Declares a setting once: its default, help text, allowed values and scope.

Settings nest in groups, but their names are unique, so each also has a flat name: its flag.
"""

import dataclasses
import functools
import json
import math
import operator
import types
import typing
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, TypeVar

from rl_core.errors import InputError, suggestion

S = TypeVar("S")

NO_NAMES = "none"

_COMPARISONS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}
_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a finite number",
    str: "one line of text",
}


class Scope(NamedTuple):
    """Says how resuming, remote actors, sweeps and reports treat a setting."""

    fixed: bool = False
    """A resumed run refuses another value. Remote actors must share the environment's and the model's."""
    initial: bool = False
    """It matters only before the first update, so a resumed run keeps the stored value."""
    per_command: bool = False
    """It says where this process runs and who may reach it, so a resume never takes the stored value."""
    follows_machine: bool = False
    """It depends on the hardware, so a resume chooses an automatic value again, and a report groups by it
    only where nothing else tells two runs apart."""
    groups_runs: bool = True
    """A report may put runs that differ in it into different groups."""
    only_logged: bool = False
    """It changes what is logged, and not what is learnt."""
    sent_to_actors: bool = True
    """Remote actors take the learner's value, and not their own."""
    set_by_sweep: bool = False
    """A sweep chooses it for each of its runs, and refuses it as a flag."""
    adjustable: bool = False
    """A sweep may change it in a run that has started: it sets how long or where it runs, not what."""
    agent_argument: bool = False
    """A TF-Agents agent takes it, although its group configures the loop."""


def option(
    default: Any,
    help: str,
    *,
    choices: tuple[str, ...] = (),
    keywords: tuple[str, ...] = (),
    repeated: bool = False,
    form: str = "",
    **bounds_and_scope: Any,
) -> Any:
    """Returns a dataclass field for one setting.

    Args:
        default: None stands for a value that start-up works out.
        help: shown by --help.
        choices: the only values allowed.
        keywords: values that, like choices, may be typed in any letter case.
        repeated: whether the flag may be given many times, to make a tuple of texts.
        form: for a text that holds more. `json` is an object, whose entries can be set as NAME.KEY, and
            `names` is a list with commas. In Python they may be given as a dict and as a list.
        bounds_and_scope: any of `at_least`, `above`, `at_most` and `below`, and any field of `Scope`.
    """
    bounds = {name: value for name, value in bounds_and_scope.items() if name in _COMPARISONS}
    scope = Scope(**{name: value for name, value in bounds_and_scope.items() if name not in bounds})
    metadata: dict[str, Any] = {"help": help, "choices": choices, "keywords": keywords}
    metadata |= {"repeated": repeated, "form": form, "bounds": bounds, "scope": scope}
    return dataclasses.field(default=default, metadata=metadata)


class Option(NamedTuple):
    """One setting and its present value."""

    name: str
    value: Any
    group: str
    type: type
    optional: bool
    help: str
    choices: tuple[str, ...]
    keywords: tuple[str, ...]
    repeated: bool
    bounds: dict[str, float]
    scope: Scope
    form: str = ""

    @property
    def is_free_text(self) -> bool:
        return self.type is str and not (self.choices or self.keywords)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Checked:
    """Settings that refuse a value of the wrong type or outside its range."""

    configures_loop: ClassVar[bool] = False
    """Whether the group is about the training loop, which in TF-Agents is the user's own."""

    def __post_init__(self) -> None:
        for setting in options(self):
            check(setting)


_type_hints = functools.cache(typing.get_type_hints)


def options(settings: Any, group: str = "") -> Iterator[Option]:
    """Yields every setting in `settings` and its groups, in the order declared."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if dataclasses.is_dataclass(value):
            yield from options(value, field.name)
            continue
        hint = _type_hints(settings.__class__)[field.name]
        optional = isinstance(hint, types.UnionType)
        hint = typing.get_args(hint)[0] if optional or field.metadata["repeated"] else hint
        yield Option(field.name, value, group, typing.get_origin(hint) or hint, optional, **field.metadata)


def flat_values(settings: Any) -> dict[str, Any]:
    """Returns every setting's value by its flat name."""
    return {setting.name: setting.value for setting in options(settings)}


def scopes(*settings: Any) -> dict[str, Scope]:
    """Returns the scope of every flag of any of `settings`."""
    return {setting.name: setting.scope for each in settings for setting in options(each)}


def override(settings: S, /, **values: Any) -> S:
    """Returns a copy of `settings` with values replaced by flat name, whichever group holds them."""
    known = {setting.name: setting for setting in options(settings)}
    chosen: dict[str, Any] = {}
    for given, value in values.items():
        name, is_entry, key = given.partition(".")
        if name not in known or (is_entry and known[name].form != "json"):
            raise InputError(f"There is no setting called {given}.{suggestion(given, known)}")
        setting = known[name]._replace(value=chosen.get(name, known[name].value))
        chosen[name] = with_entry(setting, key, value) if is_entry else _as_held(setting, value)
    return _replace(settings, chosen)


def with_entry(setting: Option, key: str, value: Any) -> str:
    """Returns the value of a `json` setting, with one entry set."""
    return _as_held(setting, json.loads(setting.value) | {key: value})


def listed(names: str) -> list[str]:
    """Returns the names in the value of a `names` setting."""
    return [] if names == NO_NAMES else names.split(",")


def as_setting(value: Any) -> Any:
    """Returns a value from JSON as settings hold it."""
    return tuple(value) if isinstance(value, list) else value


def _as_held(setting: Option, value: Any) -> Any:
    """Returns a value in the one form that settings hold, so that equal settings compare equal."""
    if setting.form == "names" and isinstance(value, str | list | tuple | None):
        names = value.split(",") if isinstance(value, str) else value or ()
        return ",".join(filter(None, (str(name).strip() for name in names))) or NO_NAMES
    if setting.optional and isinstance(value, str) and value == "auto" and not setting.is_free_text:
        return None
    if setting.form != "json":
        return as_setting(value)
    try:
        entries = json.loads(value) if isinstance(value, str) else {} if value is None else value
        return json.dumps({**entries}, sort_keys=True)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"--{setting.name} must be an object that JSON can hold, such as '{{\"size\": 5}}' ({error}). "
            f"Set one entry as --{setting.name}.size=5. Any other argument needs a function that supplies "
            "it."
        ) from None


def _replace(settings: Any, values: dict[str, Any]) -> Any:
    changes = {}
    for field in dataclasses.fields(settings):
        current = getattr(settings, field.name)
        is_group = dataclasses.is_dataclass(current)
        changes[field.name] = _replace(current, values) if is_group else values.get(field.name, current)
    return dataclasses.replace(settings, **changes)


def format_value(value: Any) -> str:
    """Formats a value as it is typed in a flag."""
    if value is None:
        return "auto"
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _has_type(value: Any, expected: type) -> bool:
    if isinstance(value, bool):
        return expected is bool
    if expected is float:
        return isinstance(value, int | float) and math.isfinite(value)
    if expected is str:
        return isinstance(value, str) and value.splitlines() == [value] and "\0" not in value
    return isinstance(value, expected)


def check(setting: Option) -> None:
    """Raises an InputError if the setting's value has the wrong type or is not allowed."""
    if setting.repeated or (setting.value is None and setting.optional):
        return
    given = f"--{setting.name}={format_value(setting.value)}"
    is_list = setting.type is tuple
    if is_list and not (isinstance(setting.value, tuple) and setting.value):
        raise InputError(f"{given} must be a list of whole numbers, such as 64,64.")
    item_type = int if is_list else setting.type
    for item in setting.value if is_list else [setting.value]:
        if not _has_type(item, item_type):
            raise InputError(f"{given} must be {_TYPE_NAMES[item_type]}.")
        if setting.choices and item not in setting.choices:
            raise InputError(f"{given} must be one of: {', '.join(setting.choices)}.")
        for relation, bound in setting.bounds.items():
            if not _COMPARISONS[relation](item, bound):
                raise InputError(f"{given} must be {relation.replace('_', ' ')} {bound}.")
