"""sweep.json: which runs a sweep's folder holds, and with what settings."""

import contextlib
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rl_core.errors import InputError
from rl_core.settings.fields import flat_values, scopes
from rl_core.settings.text import describe_change
from rl_core.settings.training import TrainingSettings
from rl_core.storage.folder import has_trained, is_export_due
from rl_core.storage.log_reading import last_line
from rl_core.storage.migrations import keep_initial_values, keep_shallow_pong
from rl_core.storage.record import FORMAT_VERSION, require_known_format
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
            and (before := _as_setting(stored[name].get(flag, value))) != value
        ]
        if changes and (folder / name / "metrics.jsonl").exists():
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
    return last_line(run / "metrics.jsonl").get("frames", 0)


def is_finished(run: Path, settings: TrainingSettings) -> bool:
    return frames_in(run) >= settings.run.total_frames and not is_export_due(run)


def fit_to_stored_sweep(
    folder: Path, runs: Mapping[str, TrainingSettings], say: Callable[[str], None]
) -> dict[str, TrainingSettings]:
    """Returns `runs`, with the values that the stored ones keep. Seeds added since then take those too."""
    try:
        stored = _read(folder)[1]
    except InputError:  # There is no sweep yet, or `record_runs` will say what is wrong.
        return dict(runs)
    planned = {Path(name).parent: values for name, values in stored.items()}
    has_begun = any(has_trained(folder / name) for name in stored)
    shared = _shared_values(list(stored.values())) if has_begun else {}
    say_once, fitted = functools.cache(say), {}
    for name, settings in runs.items():
        own = planned.get(Path(name).parent, {})
        fitted[name] = keep_shallow_pong(settings, own)
        if has_begun:
            fitted[name] = keep_initial_values(fitted[name], own or _unvaried(shared, name), say_once)
    return fitted


def unstarted_runs(folder: Path) -> list[str]:
    """Lists the runs that a sweep has recorded but not begun. Any other folder has none."""
    with contextlib.suppress(InputError):
        return [name for name in _read(folder)[1] if not (folder / name / "run.json").exists()]
    return []


def _shared_values(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Returns the values that all `runs` share."""
    first, *others = runs
    return {flag: value for flag, value in first.items() if all(run.get(flag) == value for run in others)}


def _unvaried(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Returns `values` without those that the run `name` varies. Another base may vary any."""
    varied = {pair.partition("=")[0] for pair in Path(name).parent.name.split(",")}
    return {} if "base" in varied else {flag: value for flag, value in values.items() if flag not in varied}


def _as_setting(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _read(folder: Path) -> tuple[str, dict[str, dict[str, Any]]]:
    path = folder / FILE_NAME
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        require_known_format(folder, record["format_version"])
        return record["algorithm"], dict(record["runs"])
    except (OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Restore it from a copy.") from error
