"""Lets the same command resume what IMPALA's pong.flags started when its network was `shallow`."""

import contextlib
from collections.abc import Mapping
from typing import Any, TypeVar

from rl_core.errors import InputError
from rl_core.run.files import local_path
from rl_core.run.folder import read_record
from rl_core.settings.fields import flat_values, override
from rl_core.settings.presets import preset_values
from rl_core.settings.training import TrainingSettings

S = TypeVar("S", bound=TrainingSettings)

_EARLIER = {"network": "shallow", "total_frames": 3_500_000, "entropy_cost": 0.003, "entropy_decay": 1.0}


def keeping_recipe(settings: S, stored: Mapping[str, Any]) -> S:
    """If `stored` is such a run's, the earlier pong.flags takes the place of today's in `settings`."""
    asked, stored = flat_values(settings), {"entropy_decay": 1.0, **stored}
    if asked.get("entropy_decay", 1.0) == 1.0:  # So it is not today's pong.flags.
        return settings
    packaged = preset_values("impala", settings, "pong")
    kept = {
        name: value
        for name, value in _EARLIER.items()
        if (stored.get(name), asked[name]) == (value, packaged[name])
    }
    # One of these alone may be the user's own change.
    is_such_a_run = "entropy_decay" in kept and ("network" in kept or "entropy_cost" in kept)
    return override(settings, **kept) if is_such_a_run else settings


def keeping_run_dirs_recipe(settings: S) -> S:
    if settings.run.run_dir:
        # Whatever is wrong with the folder is said when it is claimed.
        with contextlib.suppress(InputError):
            return keeping_recipe(settings, read_record(local_path(settings.run.run_dir, "run_dir")).values)
    return settings
