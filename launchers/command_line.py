"""Derives absl flags from settings, and parses a command line into them."""

from collections.abc import Sequence
from typing import Any, TypeVar

from absl import flags

from launchers.flagfiles import expand_flagfiles
from rl_core.errors import InputError, suggestion
from rl_core.settings.fields import Option, flat_values, format_value, options, override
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
    if _HELP_FLAGS & set(arguments):
        print(_help(defaults, usage))
        raise SystemExit(0)
    values = flags.FlagValues()  # Private, so that commands and libraries cannot clash over a name.
    for setting in options(defaults):
        if setting.type is bool:
            flags.DEFINE_boolean(setting.name, None, setting.help, flag_values=values)
        else:
            flags.DEFINE(_ValueParser(setting), setting.name, None, setting.help, flag_values=values)
    known = flat_values(defaults)
    try:
        _, *stray = values(["", *expand_flagfiles(arguments, packaged)])
    except flags.UnrecognizedFlagError as error:
        hint = suggestion(error.flagname, known, prefix="--")
        raise InputError(f"There is no flag --{error.flagname}.{hint} --help lists them all.") from error
    except InputError:
        raise
    except (flags.Error, ValueError) as error:
        raise InputError(f"{error}. Write flags as --name=value; --help lists them.") from error
    if stray:
        raise InputError(
            f"{stray[0]!r} is no flag. Write flags as --name=value, and quote values with spaces."
        )
    return override(defaults, **{name: values[name].value for name in known if values[name].present})


def _help(defaults: Any, usage: str) -> str:
    lines, group = [usage.strip()], None
    for setting in options(defaults):
        if setting.group != group:
            group = setting.group
            lines.append(f"\n{group or 'flags'}:")
        choices = f"  ({' | '.join(setting.choices)})" if setting.choices else ""
        lines.append(f"  --{setting.name}={format_value(setting.value)}{choices}")
        lines.append(flags.text_wrap(setting.help, length=100, indent=" " * 6))
    return "\n".join(lines)
