"""sweep.json: which runs a sweep's folder holds, and with what settings."""

import contextlib
import functools
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rl_core.errors import InputError
from rl_core.settings.fields import as_setting, flat_values, scopes
from rl_core.settings.text import describe_change
from rl_core.settings.training import TrainingSettings
from rl_core.storage.folder import METRICS, has_trained, is_export_due
from rl_core.storage.log_reading import last_line
from rl_core.storage.migrations import keep_guesses, keep_initial_values
from rl_core.storage.record import FORMAT_VERSION, require_known_format, with_first_release_values
from rl_core.storage.resuming import stored_record
from rl_core.system.files import write_atomically

FILE_NAME = "sweep.json"


def record_runs(folder: Path, algorithm: str, runs: Mapping[str, TrainingSettings]) -> None:
    """Adds `runs` to the record. Refuses to mix other settings into a run that has been started."""
    stored_algorithm, stored = _read(folder) if (folder / FILE_NAME).exists() else (algorithm, {})
    if stored_algorithm != algorithm:
        raise InputError(f"{folder} is a sweep of {stored_algorithm}. Choose another --sweep_dir.")
    wanted = {name: flat_values(settings) for name, settings in runs.items()}
    for name in sorted(wanted.keys() & stored.keys()):
        scope_of = scopes(runs[name])
        changes = [
            describe_change(flag, before, value)
            for flag, value in wanted[name].items()
            if not scope_of[flag].adjustable
            and (before := as_setting(stored[name].get(flag, value))) != value
        ]
        if changes and (folder / name / METRICS).exists():
            raise InputError(
                f"{folder / name} was started with other settings: {', '.join(changes)}. Resume the sweep as "
                "it was, or choose another --sweep_dir."
            )
    # A finished run will not train again, so its entry stays.
    finished = {name for name in wanted.keys() & stored.keys() if is_finished(folder / name, runs[name])}
    if entries := {name: values for name, values in wanted.items() if name not in finished}:
        record = {"format_version": FORMAT_VERSION, "algorithm": algorithm, "runs": stored | entries}
        write_atomically(folder / FILE_NAME, json.dumps(record) + "\n")


def frames_in(run: Path) -> int:
    """Returns the frames in the run's last line of metrics."""
    return last_line(run / METRICS).get("frames", 0)


def is_finished(run: Path, settings: TrainingSettings) -> bool:
    line, record = last_line(run / METRICS), stored_record(str(run))
    has_same_goal = record and record.values.get("stop_at_return") == settings.steering.stop_at_return
    has_ended = line.get("frames", 0) >= settings.run.total_frames or (
        line.get("reached_goal") and has_same_goal
    )
    return bool(has_ended) and not is_export_due(run)


class StoredSweep:
    """The settings of the sweep in a folder, if there is one."""

    def __init__(self, folder: Path | None) -> None:
        self.runs: dict[str, dict[str, Any]] = {}
        # There is no sweep yet, or `record_runs` will say what is wrong.
        with contextlib.suppress(InputError):
            stored = _read(folder)[1] if folder else {}
            self.runs = {name: with_first_release_values(values) for name, values in stored.items()}
        self._planned = {Path(name).parent.as_posix(): values for name, values in self.runs.items()}
        first, *others = list(self.runs.values()) or [{}]
        self._shared = {flag: x for flag, x in first.items() if all(run.get(flag) == x for run in others)}

    def values_for(self, combination: str) -> dict[str, Any]:
        """Returns the stored values for the seeds in that folder.

        A new combination gets those that all runs share and it does not vary. Another base may vary any.
        """
        varied = {pair.partition("=")[0] for pair in combination.split(",") if "=" in pair}
        unvaried = {flag: x for flag, x in self._shared.items() if not varied & {flag, "base"}}
        return self._planned.get(combination, unvaried)


def fit_to_stored_sweep(
    folder: Path, runs: Mapping[str, TrainingSettings], say: Callable[[str], None]
) -> dict[str, TrainingSettings]:
    """Returns `runs`, with the values that the stored ones keep. Seeds added since then take those too."""
    stored, say_once, fitted = StoredSweep(folder), functools.cache(say), dict(runs)
    if any(has_trained(folder / name) for name in stored.runs):
        for name, settings in runs.items():
            kept = stored.values_for(Path(name).parent.as_posix())
            fitted[name] = keep_initial_values(keep_guesses(settings, kept), kept, say_once)
    return fitted


def unstarted_runs(folder: Path) -> list[str]:
    """Lists the runs that a sweep has recorded but not begun. Any other folder has none."""
    with contextlib.suppress(InputError):
        return [name for name in _read(folder)[1] if not (folder / name / "run.json").exists()]
    return []


def _read(folder: Path) -> tuple[str, dict[str, dict[str, Any]]]:
    path = folder / FILE_NAME
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        require_known_format(folder, record["format_version"])
        return record["algorithm"], dict(record["runs"])
    except (OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Restore it from a copy.") from error
