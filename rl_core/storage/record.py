"""run.json and config.flags: the settings that a run has trained with, and when each of them changed."""

import importlib.metadata
import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from rl_core.errors import InputError
from rl_core.settings.fields import flat_values, override, scopes
from rl_core.settings.text import as_flagfile, describe_change
from rl_core.settings.training import FIRST_RELEASE_LAYOUT, TrainingSettings
from rl_core.system.files import write_atomically
from rl_core.system.imports import DISTRIBUTION
from rl_core.system.machine import describe_hardware

FORMAT_VERSION = 1
FILE_NAME = "run.json"

S = TypeVar("S", bound=TrainingSettings)

_DETAILS = ("spaces", "code", "automatic")
_PACKAGES = (DISTRIBUTION, "tensorflow", "keras", "dm-reverb", "gymnasium", "ale-py", "numpy")


def with_first_release_values(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Adds, to settings stored before these flags existed, the values that read observations as they did."""
    reading = {"observation_layout": FIRST_RELEASE_LAYOUT, "observation_scale": (0,), "halve_frames": False}
    return {**reading, **stored}


@dataclass(frozen=True)
class RunRecord:
    """The contents of a run's run.json."""

    algorithm: str
    values: dict[str, Any]
    """The settings that it trained with last, by flag."""
    hardware: dict[str, Any] = field(default_factory=dict)
    changes: list[dict[str, Any]] = field(default_factory=list)
    """For each resume with other settings: its `frames`, and their values `before` and `after`."""
    details: dict[str, Any] = field(default_factory=dict)
    """Any of `spaces`, `code` and `automatic`, which the first release did not write."""

    @property
    def code(self) -> dict[str, str | None]:
        """Where its algorithm's code is, as `storage.code` describes it."""
        return self.details.get("code", {})

    def settings(self, defaults: S) -> S:
        """Returns `defaults`, overridden by the stored values."""
        return override(defaults, **with_first_release_values(self.values))

    def up_to(self, frames: int) -> "RunRecord":
        """Returns the record of the first `frames`, without the changes that came after them."""
        values, changes = dict(self.values), list(self.changes)
        while changes and changes[-1]["frames"] >= frames:
            values |= changes.pop()["before"]
        return replace(self, values=values, changes=changes)


class PendingRecord:
    """The record that a run is to have once it has trained with `settings` from `frames` on."""

    def __init__(
        self,
        folder: Path,
        algorithm: str,
        settings: TrainingSettings,
        earlier: RunRecord | None = None,
        frames: int = 0,
        gpus: Sequence[str] = (),
        **details: Any,
    ) -> None:
        """Compares `settings` with `earlier`, the record of the `frames` so far, if there are any."""
        self._folder, self._algorithm, self._gpus = folder, algorithm, list(gpus)
        self._settings, self._is_written = override(settings, run_dir=str(folder)), False
        self.earlier, self._details = earlier, (earlier.details if earlier else {}) | details
        self._history = list(earlier.changes) if earlier else []
        changed = _changed_values(earlier, settings) if earlier else {}
        if changed:
            before, after = ({name: pair[side] for name, pair in changed.items()} for side in (0, 1))
            self._history.append({"frames": frames, "before": before, "after": after})
        self.changes = {name: describe_change(name, *pair) for name, pair in changed.items()}
        """Each setting that differs from the earlier record's, as the user is told it."""

    def write(self) -> None:
        """Writes run.json and config.flags, on the first call only."""
        if self._is_written:
            return
        record: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "algorithm": self._algorithm,
            "versions": {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES},
            "hardware": describe_hardware() | {"gpus": self._gpus},
            "settings": flat_values(self._settings),
            "changes": self._history,
            **self._details,
        }
        write_atomically(self._folder / FILE_NAME, json.dumps(record, indent=2) + "\n")
        write_atomically(
            self._folder / "config.flags", as_flagfile(self._settings, record.get("automatic", ()))
        )
        self._is_written = True


def require_known_format(folder: Path, version: int) -> None:
    """Refuses a folder in a newer format than this release reads."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade to open it."
        )


def read_record(folder: Path) -> RunRecord:
    path = folder / FILE_NAME
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        require_known_format(folder, record["format_version"])
        hardware, changes = dict(record.get("hardware", {})), list(record.get("changes", []))
        details = {name: record[name] for name in _DETAILS if name in record}
        return RunRecord(record["algorithm"], dict(record["settings"]), hardware, changes, details)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{folder} has no run.json. Pass the --run_dir that training printed.") from error
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Restore it from a copy.") from error


def require_resumable(folder: Path, algorithm: str, settings: TrainingSettings) -> None:
    """Refuses a folder that holds a run of another algorithm, or with another value of a fixed setting."""
    if not (folder / FILE_NAME).exists():
        return
    record, scope_of = read_record(folder), scopes(settings)
    if record.algorithm != algorithm:
        raise InputError(
            f"{folder} is a run of {record.algorithm}, not {algorithm}. Choose another --run_dir."
        )
    changed = _changed_values(record, settings)
    if refused := [describe_change(name, *pair) for name, pair in changed.items() if scope_of[name].fixed]:
        raise InputError(
            f"The run in {folder} cannot be resumed with {', '.join(refused)}. Resume it with "
            "--run_dir alone, or choose another --run_dir."
        )


def require_same_spaces(folder: Path, stored: Mapping[str, Any], found: Mapping[str, Any], env: str) -> None:
    """Refuses an environment whose spaces are not the `stored` ones, as far as those are known."""
    for role, trained in stored.items():
        if found[role] != trained:
            raise InputError(
                f"The spaces changed. The {role} that {folder} trained on is {trained}, but that of {env} is "
                f"{found[role]}. Use an environment with the run's spaces, or train in another --run_dir."
            )


def record_early_end(folder: Path, settings: TrainingSettings, frames: int) -> None:
    """Records the budget in `settings`, and nothing else, if it has ended a run short of its own."""
    record, budget = read_record(folder), settings.run.total_frames
    if budget <= frames < record.values["total_frames"]:
        ended = override(record.settings(type(settings)()), total_frames=budget)
        PendingRecord(
            folder, record.algorithm, ended, record, frames, record.hardware.get("gpus", ())
        ).write()


def _changed_values(record: RunRecord, settings: TrainingSettings) -> dict[str, tuple[Any, Any]]:
    """Returns the stored and the new value of each setting that differs. Moving a folder is no change."""
    stored = flat_values(record.settings(type(settings)()))
    return {
        name: (stored[name], value)
        for name, value in flat_values(settings).items()
        if value != stored[name] and name != "run_dir"
    }


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None
