"""sweep.json: which runs a sweep's folder holds, and with what settings."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rl_core.errors import InputError
from rl_core.run.earlier_recipe import keeping_recipe
from rl_core.run.files import write_whole
from rl_core.run.folder import FORMAT_VERSION, require_known_format
from rl_core.settings.fields import flat_values, format_value
from rl_core.settings.training import TrainingSettings

FILE_NAME = "sweep.json"

# These change how long or where a run goes, not what it is a run of.
_MAY_CHANGE = (
    *("total_frames", "log_seconds", "checkpoint_seconds", "stall_seconds", "op_threads", "shards"),
    *("device", "replicas"),
)


def record_runs(folder: Path, algorithm: str, runs: Mapping[str, TrainingSettings]) -> None:
    """Adds `runs` to the record. Refuses to mix other settings into a run that has been started."""
    stored_algorithm, stored = _read(folder) if (folder / FILE_NAME).exists() else (algorithm, {})
    if stored_algorithm != algorithm:
        raise InputError(f"{folder} is a sweep of {stored_algorithm}. Choose another --sweep_dir.")
    wanted = {name: flat_values(settings) for name, settings in runs.items()}
    for name in sorted(wanted.keys() & stored.keys()):
        changes = [
            f"--{flag}={format_value(value)} (was {format_value(before)})"
            for flag, value in wanted[name].items()
            if flag not in _MAY_CHANGE and (before := _as_setting(stored[name].get(flag, value))) != value
        ]
        if changes and (folder / name / "metrics.jsonl").exists():
            raise InputError(
                f"{folder / name} was started with other settings: {', '.join(changes)}. Resume the sweep as "
                "it was, or choose another --sweep_dir."
            )
    record = {"format_version": FORMAT_VERSION, "algorithm": algorithm, "runs": stored | wanted}
    write_whole(folder / FILE_NAME, json.dumps(record) + "\n")


def keeping_recipes(folder: Path, runs: Mapping[str, TrainingSettings]) -> dict[str, TrainingSettings]:
    """`runs`, with the earlier pong.flags if that started the sweep. Seeds added since then take it too."""
    with contextlib.suppress(InputError):
        stored = {Path(name).parent: values for name, values in _read(folder)[1].items()}
        return {name: keeping_recipe(run, stored.get(Path(name).parent, {})) for name, run in runs.items()}
    return dict(runs)


def unstarted_runs(folder: Path) -> list[str]:
    """None, unless it is a sweep's folder."""
    with contextlib.suppress(InputError):
        return [name for name in _read(folder)[1] if not (folder / name / "run.json").exists()]
    return []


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
