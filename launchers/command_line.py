"""Derives absl flags from settings, and parses a command line into them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from absl import flags

from rl_core.errors import InputError
from rl_core.settings.assignments import Assignment, FlagReader, blaming, split_by_owner
from rl_core.settings.fields import Option, check, flat_values, format_value, options, override, with_entry
from rl_core.settings.presets import assigned_values
from rl_core.settings.text import parse_entry, parse_value
from rl_core.settings.training import TrainingSettings
from rl_core.storage.resuming import (
    automatic_settings,
    inherited_values,
    resumed_settings,
    say_what_is_kept,
    stored_record,
)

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
    given = read_flags(arguments, [defaults], packaged)
    return (
        _for_training(defaults, given) if isinstance(defaults, TrainingSettings) else assign(defaults, given)
    )


def _for_training(defaults: Any, given: Sequence[Assignment]) -> Any:
    """Applies the flags to the settings of the run in `--run_dir`, if there is one, or to `defaults`."""
    run_dir = assigned_values(defaults, [flag for flag in given if flag.name == "run_dir"]).get("run_dir")
    if not (record := stored_record(run_dir)):
        return assign_over(defaults, given)
    automatic = automatic_settings(record)

    def is_automatic(flag: Assignment) -> bool:
        """The first release wrote what it had chosen into config.flags, as if the user had."""
        is_as_stored = flag.name in automatic and flag.text == format_value(record.values.get(flag.name))
        return is_as_stored and [path.name for path in flag.parents[-1:]] == ["config.flags"]

    own = [flag for flag in given if not is_automatic(flag)]
    return assign_over(defaults, own, resumed_settings(defaults, record.values, automatic))


def assign_over(
    defaults: S, given: Sequence[Assignment], resumed: Any = None, say: Callable[[str], None] = print
) -> S:
    """Applies a trainer's flags. The user's own win over `resumed` settings or those of `--init_from`."""
    packaged, own = split_by_owner(given)
    if resumed:
        say_what_is_kept(resumed, assigned_values(defaults, packaged), [flag.name for flag in own], say)
        if overridden := [f"--{flag.name}" for flag in given if flag.is_own and flag not in own]:
            say(f"A later flagfile sets these too, so they are not applied: {', '.join(overridden)}")
        return assign(resumed, own)
    settings: Any = assign(defaults, given)
    inherited = inherited_values(settings.steering.init_from)
    return override(settings, **{n: v for n, v in inherited.items() if all(flag.name != n for flag in own)})


def read_flags(arguments: Sequence[str], groups: Iterable[Any], packaged: Sequence[str]) -> list[Assignment]:
    """Reads `arguments`, accepting the flags of any of the settings in `groups`."""
    reader = FlagReader([setting for group in groups for setting in options(group)], packaged)
    return list(reader.read(arguments))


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
    for given, text, origin, _ in assignments:
        name, is_entry, key = given.partition(".")
        if is_entry:
            with blaming(origin):
                held = flat_values(override(defaults, **{name: chosen.get(name, known[name].value)}))[name]
                chosen[name] = with_entry(known[name]._replace(value=held), key, parse_entry(text))
            origins[name] = origin
            continue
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
        values = setting.choices or (setting.keywords and (*setting.keywords, "..."))
        choices = f"  ({' | '.join(values)})" if values else ""
        lines.append(f"  --{setting.name}={format_value(setting.value)}{choices}")
        lines.append(flags.text_wrap(setting.help, length=100, indent=" " * 6))
    print("\n".join(lines))
    raise SystemExit(0)
