"""Reads flagfiles for programs that have no command line."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rl_core.errors import InputError, suggestion
from rl_core.settings.assignments import Assignment, FlagReader
from rl_core.settings.fields import options
from rl_core.settings.flagfiles import packaged_folder
from rl_core.settings.text import parse_entry, parse_value

Preset = str | os.PathLike[str]


def read_preset(algorithm: str, defaults: Any, preset: Preset) -> list[Assignment]:
    """Reads the algorithm's packaged flagfile of that name, or else the flagfile at that path."""
    packaged = {path.stem: path for path in sorted(packaged_folder(algorithm).glob("*.flags"))}
    path = Path(preset).expanduser()
    if isinstance(preset, str):
        path = packaged.get(preset.removesuffix(".flags"), path)
    if not path.is_file():
        names = f", or one of: {', '.join(packaged)}" if packaged else ""
        hint = suggestion(str(preset), packaged)
        raise InputError(f"preset={str(preset)!r} must be the path of a flagfile{names}.{hint}")
    return list(FlagReader(list(options(defaults)), [algorithm]).read([f"--flagfile={path}"]))


def assigned_values(defaults: Any, assignments: Iterable[Assignment]) -> dict[str, Any]:
    """Returns the values that `assignments` set, by name, as `override` takes them."""
    known = {setting.name: setting for setting in options(defaults)}
    values: dict[str, Any] = {}
    for name, text, origin, _ in assignments:
        values.pop(name, None)  # The order matters between a JSON object and its entries.
        try:
            values[name] = parse_value(known[name], text) if name in known else parse_entry(text)
        except ValueError as error:
            raise InputError(f"{origin}--{name}={text}: {error}.") from None
    return values


def preset_values(algorithm: str, defaults: Any, preset: Preset) -> dict[str, Any]:
    """Returns the values that a preset sets, by name."""
    return assigned_values(defaults, read_preset(algorithm, defaults, preset))
