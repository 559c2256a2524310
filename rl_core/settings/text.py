"""Settings as text: single values, a flagfile, and the differences between two runs."""

import ast
import contextlib
import decimal
import itertools
import json
import re
import shlex
from collections.abc import Collection
from typing import Any

from rl_core.settings.fields import Option, format_value, options

_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}
_COUNT = re.compile(r"([-+]?[\d_.]+(?:e[-+]?\d{1,2})?)([kmbg]?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"\d{1,3}\.\d{3}")
_SWITCH = dict.fromkeys(["true", "t", "yes", "on", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "off", "0"], False
)


def parse_count(text: str) -> int:
    """Parses an integer written as 200000000, 200_000_000, 2e8 or 200M."""
    if _THOUSANDS.fullmatch(text):
        raise ValueError("the point may or may not mark thousands, so leave it out")
    if match := _COUNT.fullmatch(text.strip()):
        with contextlib.suppress(decimal.InvalidOperation):
            number = decimal.Decimal(match[1]) * _MULTIPLIERS[match[2].lower()]
            if number == int(number):
                return int(number)
    raise ValueError("expected a whole number, such as 5000, 5e6 or 2.5M")


def parse_value(setting: Option, text: str) -> Any:
    """Reads what follows the = of a flag. Raises a ValueError that says what was expected."""
    folded = text.strip().lower()
    if setting.optional and (text if setting.is_free_text else folded) == "auto":
        return None
    if setting.type is str:
        return folded if folded in (*setting.choices, *setting.keywords) else text
    if setting.type is bool:
        if folded not in _SWITCH:
            raise ValueError("expected true or false")
        return _SWITCH[folded]
    if setting.type is tuple:
        if re.search(r",0\d", text):
            raise ValueError("a comma separates the numbers of a list, so leave it out of thousands")
        return tuple(parse_count(item) for item in text.split(","))
    if setting.type is int:
        return parse_count(text)
    try:
        return float(text)
    except ValueError:
        comma = ", with a point and no comma" if "," in text else ""
        raise ValueError(f"expected a number such as 0.99 or 6e-4{comma}") from None


def parse_entry(text: str) -> Any:
    """Reads the value of --NAME.KEY: as JSON or as a Python literal if it is one, and otherwise as text."""
    with contextlib.suppress(ValueError):
        return json.loads(text)
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    return text


def as_flagfile(settings: Any, automatic: Collection[str] = ()) -> str:
    """Returns `settings` as the text of a flagfile, with a section for each group.

    The `automatic` ones are written as auto, with their values in a comment.
    """

    def line(setting: Option) -> str:
        text = shlex.quote(format_value(setting.value))
        is_chosen = setting.name in automatic and setting.value is not None
        return f"--{setting.name}=auto  # chose {text}\n" if is_chosen else f"--{setting.name}={text}\n"

    groups = itertools.groupby(options(settings), key=lambda setting: setting.group)
    return "\n".join(f"# {group}\n{''.join(map(line, members))}" for group, members in groups)


def describe_change(name: str, before: Any, after: Any) -> str:
    return f"--{name}={format_value(after)} (was {format_value(before)})"
