"""Settings as text: a flagfile, and the differences between two runs."""

import itertools
import shlex
from typing import Any

from rl_core.settings.fields import format_value, options


def as_flagfile(settings: Any) -> str:
    sections = []
    for group, members in itertools.groupby(options(settings), key=lambda setting: setting.group):
        flags = [f"--{setting.name}={shlex.quote(format_value(setting.value))}\n" for setting in members]
        sections.append(f"# {group}\n{''.join(flags)}")
    return "\n".join(sections)


def differences(before: Any, after: Any, fixed: bool) -> list[str]:
    """The changes among the settings that a resumed run must keep, or among the rest."""
    return [
        f"--{new.name}={format_value(new.value)} (was {format_value(old.value)})"
        for old, new in zip(options(before), options(after), strict=True)
        if old.value != new.value and new.fixed == fixed
    ]
