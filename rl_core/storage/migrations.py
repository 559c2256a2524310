"""Lets the command that started a run resume it, although its packaged flagfile has changed since."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from rl_core.errors import InputError
from rl_core.settings.fields import flat_values, format_value, options, override
from rl_core.settings.presets import preset_values
from rl_core.settings.training import TrainingSettings
from rl_core.storage.folder import has_trained
from rl_core.storage.record import read_record
from rl_core.system.files import local_path

S = TypeVar("S", bound=TrainingSettings)

_SHALLOW_PONG = {"network": "shallow", "total_frames": 3_500_000, "entropy_cost": 0.003, "entropy_decay": 1.0}


def fit_to_stored_run(settings: S, say: Callable[[str], None]) -> S:
    """Returns `settings`, with the values that the run in `--run_dir` keeps, if there is one."""
    if not settings.run.run_dir:
        return settings
    # Whatever is wrong with the folder is said when it is opened.
    with contextlib.suppress(InputError):
        folder = local_path(settings.run.run_dir, "run_dir")
        stored = read_record(folder).values
        settings = keep_shallow_pong(settings, stored)
        return keep_initial_values(settings, stored, say) if has_trained(folder) else settings
    return settings


def keep_initial_values(settings: S, stored: Mapping[str, Any], say: Callable[[str], None]) -> S:
    """Returns `settings`, with the stored value of each one that matters only before the first update."""
    kept = {
        setting.name: stored[setting.name]
        for setting in options(settings)
        if setting.scope.initial and stored.get(setting.name, setting.value) != setting.value
    }
    for name, value in kept.items():
        say(f"Training began with --{name}={format_value(value)}, which stays. Another needs a new folder.")
    return override(settings, **kept)


def keep_shallow_pong(settings: S, stored: Mapping[str, Any]) -> S:
    """Returns `settings`, with the recipe that IMPALA's pong.flags had for `shallow` if `stored` has it."""
    asked, stored = flat_values(settings), {"entropy_decay": 1.0, **stored}
    if asked.get("entropy_decay", 1.0) == 1.0:  # So it is not today's pong.flags.
        return settings
    packaged = preset_values("impala", settings, "pong")
    kept = {
        name: value
        for name, value in _SHALLOW_PONG.items()
        if (stored.get(name), asked[name]) == (value, packaged[name])
    }
    # One of these alone may be the user's own change.
    is_such_a_run = "entropy_decay" in kept and ("network" in kept or "entropy_cost" in kept)
    return override(settings, **kept) if is_such_a_run else settings
