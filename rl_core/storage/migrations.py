"""Keeps what a stored run settled at its start, whatever a later command asks for."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from rl_core.errors import InputError
from rl_core.settings.fields import as_setting, flat_values, format_value, options, override
from rl_core.settings.training import TrainingSettings
from rl_core.storage.folder import has_trained
from rl_core.storage.record import read_record, with_first_release_values
from rl_core.system.files import local_path

S = TypeVar("S", bound=TrainingSettings)

_GUESSES = ("network", "observation_layout", "observation_scale")


def fit_to_stored_run(settings: S, say: Callable[[str], None]) -> S:
    """Returns `settings`, with the values that the run in `--run_dir` keeps, if there is one."""
    if not settings.run.run_dir:
        return settings
    # Whatever is wrong with the folder is said when it is opened.
    with contextlib.suppress(InputError):
        folder = local_path(settings.run.run_dir, "run_dir")
        stored = with_first_release_values(read_record(folder).values)
        settings = keep_guesses(settings, stored)
        return keep_initial_values(settings, stored, say) if has_trained(folder) else settings
    return settings


def keep_guesses(settings: S, stored: Mapping[str, Any]) -> S:
    """Returns `settings`, with the stored network and reading of observations wherever they leave it open."""
    asked = flat_values(settings)
    return override(
        settings, **{name: stored[name] for name in _GUESSES if name in stored and asked[name] is None}
    )


def keep_initial_values(settings: S, stored: Mapping[str, Any], say: Callable[[str], None]) -> S:
    """Returns `settings`, with the stored value of each one that matters only before the first update."""
    kept = {
        setting.name: stored[setting.name]
        for setting in options(settings)
        if setting.scope.initial and as_setting(stored.get(setting.name, setting.value)) != setting.value
    }
    for name, value in kept.items():
        say(
            f"Training began with --{name}={format_value(as_setting(value))}, which stays. Another needs a "
            "new folder."
        )
    return override(settings, **kept)
