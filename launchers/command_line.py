"""Derives absl flags from settings, and parses a command line into them."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from absl import flags

from launchers.assignments import Assignment, FlagReader, blaming
from rl_core.errors import InputError
from rl_core.settings.fields import Option, check, format_value, options, override
from rl_core.settings.text import parse_value

S = TypeVar("S")

_HELP_FLAGS = {"-h", "--help", "--helpshort", "--helpfull"}


class _ValueParser(flags.ArgumentParser):
    def __init__(self, setting: Option) -> None:
        self._setting = setting

    def parse(self, argument: str) -> Any:
        return parse_value(self._setting, argument)


def parse_settings(arguments: Sequence[str], defaults: S, usage: str, *packaged: str) -> S:
    """Returns `defaults` with the flags applied, or prints the help and exits if that is asked for.

    Args:
        arguments: the command line, without the program.
        defaults: a dataclass of `option` fields, or of groups of them.
        usage: the top of the help.
        packaged: the commands whose packaged flagfiles are meant, in order.
    """
    exit_if_help(arguments, defaults, usage)
    return assign(defaults, read_flags(arguments, [defaults], packaged))


def read_flags(arguments: Sequence[str], groups: Iterable[Any], packaged: Sequence[str]) -> list[Assignment]:
    """Reads `arguments`, accepting the flags of any of the settings in `groups`."""
    return FlagReader([setting for group in groups for setting in options(group)], packaged).read(arguments)


def assign(defaults: S, assignments: Iterable[Assignment]) -> S:
    """Returns `defaults` with the assignments parsed, checked and applied.

    A later value takes the place of an earlier one, unless the flag may be repeated.
    """
    known = {setting.name: setting for setting in options(defaults)}
    values = flags.FlagValues()  # Private, so that commands and libraries cannot clash over a name.
    for name, setting in known.items():
        flags.DEFINE(_ValueParser(setting), name, None, setting.help, flag_values=values)
    chosen: dict[str, Any] = {}
    origins = {}
    for name, text, origin, _ in assignments:
        try:
            values[name].parse(text)
        except flags.IllegalFlagValueError as error:
            raise InputError(f"{origin}{str(error).removeprefix('flag ')}.") from error
        value, origins[name] = values[name].value, origin
        chosen[name] = (*chosen.get(name, ()), value) if known[name].repeated else value
    for name, value in chosen.items():
        with blaming(origins[name]):
            check(known[name]._replace(value=value))
    return override(defaults, **chosen)


def exit_if_help(arguments: Sequence[str], defaults: Any, usage: str) -> None:
    if not _HELP_FLAGS & set(arguments):
        return
    lines, group = [usage.strip()], None
    for setting in options(defaults):
        if setting.group != group:
            group = setting.group
            lines.append(f"\n{group or 'flags'}:")
        choices = f"  ({' | '.join(setting.choices)})" if setting.choices else ""
        lines.append(f"  --{setting.name}={format_value(setting.value)}{choices}")
        lines.append(flags.text_wrap(setting.help, length=100, indent=" " * 6))
    print("\n".join(lines))
    raise SystemExit(0)
