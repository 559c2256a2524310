"""Finds the policy that a folder holds, without loading TensorFlow."""

from pathlib import Path
from typing import NamedTuple

from rl_core.errors import InputError
from rl_core.storage.population import PBT, best_member_folder
from rl_core.storage.record import FILE_NAME, RunRecord, read_record
from rl_core.system.files import local_path


class PolicySource(NamedTuple):
    """A run or an export to load a policy from."""

    folder: Path
    record: RunRecord | None
    """The run's record, or None if the folder is an export."""


def find_policy(folder: Path) -> PolicySource:
    """Returns the run or the export in `folder`. A population stands for its best member's run."""
    is_export = (folder / "saved_model.pb").exists() or (folder / "preprocessing.json").exists()
    if is_export and not (folder / FILE_NAME).exists():
        return PolicySource(folder, None)
    record = read_record(folder)
    return (
        find_policy(best_member_folder(folder)) if record.algorithm == PBT else PolicySource(folder, record)
    )


class Parent(NamedTuple):
    """The run that `--init_from` names."""

    folder: Path
    record: RunRecord
    checkpoint: Path | None
    """The checkpoint that it names, or None for the newest."""


def find_parent(init_from: str) -> Parent:
    path = local_path(init_from, "init_from")
    checkpoint = path if path.parent.name == "checkpoints" and not (path / FILE_NAME).exists() else None
    if not ((folder := path.parents[1] if checkpoint else path) / FILE_NAME).exists() or not path.exists():
        raise InputError(
            f"--init_from={init_from} is no run. Pass the --run_dir of a run or a population, or a folder in "
            "a run's checkpoints/."
        )
    folder, record = find_policy(folder)
    assert record is not None
    return Parent(folder, record, checkpoint)
