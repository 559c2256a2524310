"""Decides what a command's flags apply to: a stored run's settings, or those of the run it starts from.

The user's own flags win, then the stored settings. A packaged flagfile only starts runs.
"""

import contextlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from rl_core.errors import InputError
from rl_core.settings.fields import as_setting, flat_values, format_value, override, scopes
from rl_core.settings.training import TrainingSettings
from rl_core.storage.population import PBT
from rl_core.storage.record import RunRecord, read_record, with_first_release_values
from rl_core.storage.sources import find_parent
from rl_core.system.files import local_path

S = TypeVar("S", bound=TrainingSettings)

TORSO_SETTINGS = (
    *("network", "mlp_sizes", "mlp_activation"),
    *("normalise_observations", "observation_layout", "observation_scale", "halve_frames"),
)
BODY_SETTINGS = ("recurrent", "core_size", "separate_critic")
# The first release did not record which values it had chosen. These are wrong on another kind of device.
_FIRST_RELEASE_AUTOMATIC = ("xla", "shards", "prefetch_batches", "op_threads")


def stored_record(run_dir: str | None) -> RunRecord | None:
    """Returns the record in `run_dir`, if any. Whatever is wrong with a folder is said when it is opened."""
    with contextlib.suppress(InputError):
        return read_record(local_path(run_dir, "run_dir")) if run_dir else None
    return None


def automatic_settings(record: RunRecord) -> Collection[str]:
    """Returns the settings that start-up chose for the machine that the run was on."""
    return record.details.get("automatic", () if record.algorithm == PBT else _FIRST_RELEASE_AUTOMATIC)


def resumed_settings(defaults: S, stored: Mapping[str, Any], automatic: Collection[str] = ()) -> S | None:
    """Returns the settings to resume with, or None if `stored` are another algorithm's."""
    scope_of = scopes(defaults)
    with contextlib.suppress(InputError, KeyError):
        values = with_first_release_values(stored) | dict.fromkeys(automatic)
        return override(defaults, **{n: value for n, value in values.items() if not scope_of[n].per_command})
    return None


def say_what_is_kept(
    resumed: TrainingSettings, packaged: Mapping[str, Any], own: Collection[str], say: Callable[[str], None]
) -> None:
    """Lists the stored values that stay although a packaged flagfile has others."""
    stored = flat_values(resumed)
    kept = [
        f"--{name}={format_value(stored[name])}"
        for name, value in packaged.items()
        if name not in own and value not in (None, stored[name])
    ]
    if kept:
        say(f"A packaged flagfile only starts runs, so these stored settings stay: {' '.join(kept)}")


def inherited_values(init_from: str | None) -> dict[str, Any]:
    """Returns the settings that a new run takes from `--init_from`, unless the user gives them."""
    stored: Mapping[str, Any] = {}
    # Only a run that starts needs its parent, and says so if that is missing. An actor or a resume does not.
    with contextlib.suppress(InputError):
        stored = with_first_release_values(find_parent(init_from).record.values) if init_from else {}
    return {name: as_setting(stored[name]) for name in (*TORSO_SETTINGS, *BODY_SETTINGS) if name in stored}
