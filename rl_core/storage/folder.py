"""The run folder: its name, its lock, and the state that it is in."""

import contextlib
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import portalocker

from rl_core.errors import InputError
from rl_core.system.files import UNFINISHED_SUFFIX, local_path

EXPORT, NATIVE_LOG = "export", "libraries.log"
METRICS, EPISODES, EVALUATIONS = "metrics.jsonl", "episodes.jsonl", "evaluations.jsonl"
EXPORT_FILES = (
    *("saved_model.pb", "fingerprint.pb", "policy_specs.pbtxt", "preprocessing.json"),
    *("variables/variables.index", "variables/variables.data-*"),
)

_LOCK, _EXPORT_DUE = ".lock", ".export_due"
_LONGEST_NAME = 60  # A list of tasks can be longer than a file's name may be.


def has_trained(folder: Path) -> bool:
    """Returns whether `folder` shows any trace of training. If so, it must never start from fresh weights."""
    traces = ("checkpoints/[!.]*", METRICS, EPISODES, "members", EXPORT)
    return any(any(folder.glob(pattern)) for pattern in traces)


def is_export_due(folder: Path) -> bool:
    """Returns whether the run has no export, or has trained since the end of training last wrote one."""
    return (folder / _EXPORT_DUE).exists() or not (folder / EXPORT / "saved_model.pb").exists()


def set_export_due(folder: Path, is_due: bool) -> None:
    """Records on disk whether an export is due, since a run may be killed after its last checkpoint."""
    if is_due:
        (folder / _EXPORT_DUE).touch()
    else:
        (folder / _EXPORT_DUE).unlink(missing_ok=True)


def folder_for(run_dir: str | None, algorithm: str, env: str) -> Path:
    """Returns `run_dir` as a path, or else a new folder under runs/."""
    return local_path(run_dir, "run_dir") if run_dir else new_folder(algorithm, env)


def new_folder(algorithm: str, env: str) -> Path:
    """Creates a folder under runs/, named after the algorithm, the environment and the time."""
    name = re.sub(r"\W+", "-", f"{algorithm} {env[:_LONGEST_NAME]} {time.strftime('%Y%m%d %H%M%S')} ")
    try:
        Path("runs").mkdir(exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=name, dir="runs")).resolve()
    except OSError as error:
        raise InputError(f"No folder can be made under runs/ ({error.strerror}). Pass --run_dir.") from error


@contextlib.contextmanager
def lock_folder(folder: Path, record: str = "run.json", flag: str = "run_dir") -> Iterator[None]:
    """Makes the folder if need be, and keeps other trainers out of it. It must be empty or hold `record`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = [p.name for p in folder.iterdir() if p.name != _LOCK and p.suffix != UNFINISHED_SUFFIX]
        if names and record not in names:
            raise InputError(
                f"{folder} holds other files, such as {names[0]}, and no {record}. Choose an empty --{flag}."
            )
        lock = (folder / _LOCK).open("a")
    except OSError as error:
        raise InputError(
            f"--{flag}={folder} cannot be written to ({error.strerror}). Choose another."
        ) from error
    with lock:
        try:
            portalocker.lock(lock, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.AlreadyLocked as error:
            raise InputError(
                f"Another process is training in {folder}. Stop it, or choose another --{flag}."
            ) from error
        except portalocker.LockException as error:
            raise InputError(
                f"{folder} cannot be locked ({error}). Choose a --{flag} on another disk."
            ) from error
        yield
