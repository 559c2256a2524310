"""The packaged flagfiles, for programs that have no command line."""

import importlib.resources
import shlex
from pathlib import Path
from typing import Any

from rl_core.errors import InputError, suggestion
from rl_core.settings.fields import options
from rl_core.settings.text import parse_value


def packaged_folder(algorithm: str) -> Path:
    """Returns the folder of an algorithm's packaged flagfiles."""
    return Path(str(importlib.resources.files("launchers"))) / "flags" / algorithm


def preset_values(algorithm: str, defaults: Any, preset: str) -> dict[str, Any]:
    """Returns the values that the packaged flagfile `preset` sets, by name."""
    paths = {path.stem: path for path in sorted(packaged_folder(algorithm).glob("*.flags"))}
    if (path := paths.get(preset.removesuffix(".flags"))) is None:
        raise InputError(f"preset={preset!r} must be one of: {', '.join(paths)}.{suggestion(preset, paths)}")
    known = {setting.name: setting for setting in options(defaults)}
    values: dict[str, Any] = {}
    for flag in shlex.split(path.read_text(encoding="utf-8"), comments=True):
        name, has_value, text = flag.removeprefix("--").partition("=")
        if name == "flagfile":
            values |= preset_values(algorithm, defaults, text)
        elif has_value:
            values[name] = parse_value(known[name], text)
        else:
            values[name if name in known else name.removeprefix("no")] = name in known
    return values
