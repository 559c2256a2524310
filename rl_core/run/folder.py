"""The run folder: what it is a run of, and who may write to it."""

import contextlib
import fcntl
import importlib.metadata
import json
import platform
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from rl_core.errors import InputError
from rl_core.extras import DISTRIBUTION
from rl_core.machine import describe_hardware
from rl_core.run.files import UNFINISHED_SUFFIX, local_path, write_whole
from rl_core.settings.fields import flat_values, override
from rl_core.settings.text import as_flagfile, differences
from rl_core.settings.training import TrainingSettings

FORMAT_VERSION = 1

S = TypeVar("S", bound=TrainingSettings)

_LOCK = ".lock"
_LONGEST_NAME = 60  # A list of tasks can be longer than a file's name may be.
_PACKAGES = (DISTRIBUTION, "tensorflow", "dm-reverb", "gymnasium", "ale-py", "numpy")


@dataclass(frozen=True)
class RunRecord:
    """What run.json says of a run."""

    algorithm: str
    values: dict[str, Any]
    hardware: dict[str, Any] = field(default_factory=dict)

    def settings(self, defaults: S) -> S:
        return override(defaults, **self.values)


def require_known_format(folder: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade to open it."
        )


def read_record(folder: Path) -> RunRecord:
    path = folder / "run.json"
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        require_known_format(folder, record["format_version"])
        return RunRecord(record["algorithm"], dict(record["settings"]), dict(record.get("hardware", {})))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{folder} has no run.json. Pass the --run_dir that training printed.") from error
    except (OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Restore it from a copy.") from error


def has_trained(folder: Path) -> bool:
    """Whether it shows any trace of training. If so, it must never start again from fresh weights."""
    traces = ("checkpoints/[!.]*", "metrics.jsonl", "episodes.jsonl", "export")
    return any(any(folder.glob(pattern)) for pattern in traces)


def folder_for(run_dir: str | None, algorithm: str, env: str) -> Path:
    return local_path(run_dir, "run_dir") if run_dir else new_folder(algorithm, env)


def new_folder(algorithm: str, env: str) -> Path:
    name = re.sub(r"\W+", "-", f"{algorithm} {env[:_LONGEST_NAME]} {time.strftime('%Y%m%d %H%M%S')} ")
    try:
        Path("runs").mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=name, dir="runs")).resolve()
    except OSError as error:
        raise InputError(f"No folder can be made under runs/ ({error.strerror}). Pass --run_dir.") from error


@contextlib.contextmanager
def claim(folder: Path, record: str = "run.json", flag: str = "run_dir") -> Iterator[None]:
    """Makes the folder if need be, and keeps other trainers out of it. It must be empty or hold `record`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = [p.name for p in folder.iterdir() if p.name != _LOCK and p.suffix != UNFINISHED_SUFFIX]
        if names and record not in names:
            raise InputError(
                f"{folder} holds other files, such as {names[0]}, and no {record}. Choose an empty --{flag}."
            )
        lock = (folder / _LOCK).open("w")
    except OSError as error:
        raise InputError(
            f"--{flag}={folder} cannot be written to ({error.strerror}). Choose another."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"Another process is training in {folder}. Stop it, or choose another --{flag}."
            ) from error
        yield


def changes_on_resume(folder: Path, algorithm: str, settings: TrainingSettings) -> list[str]:
    """Lists the settings that differ from the stored run's, and refuses those that must not."""
    if not (folder / "run.json").exists():
        return []
    record = read_record(folder)
    if record.algorithm != algorithm:
        raise InputError(
            f"{folder} is a run of {record.algorithm}, not {algorithm}. Choose another --run_dir."
        )
    stored = record.settings(type(settings)())
    if refused := differences(stored, settings, fixed=True):
        raise InputError(
            f"The run in {folder} cannot be resumed with {', '.join(refused)}. Resume it with "
            f"--flagfile={folder / 'config.flags'}, or choose another --run_dir."
        )
    return differences(stored, settings, fixed=False)


def write_record(folder: Path, algorithm: str, settings: TrainingSettings, gpus: Sequence[str] = ()) -> None:
    record = {
        "format_version": FORMAT_VERSION,
        "algorithm": algorithm,
        "versions": {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES},
        "hardware": describe_hardware() | {"gpus": list(gpus)},
        "settings": flat_values(settings),
    }
    write_whole(folder / "run.json", json.dumps(record, indent=2) + "\n")
    write_whole(folder / "config.flags", as_flagfile(settings))


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None
