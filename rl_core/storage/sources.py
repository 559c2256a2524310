"""Finds the policy that a folder holds, without loading TensorFlow."""

from pathlib import Path
from typing import NamedTuple

from rl_core.storage.population import PBT, best_member_folder
from rl_core.storage.record import FILE_NAME, RunRecord, read_record


class PolicySource(NamedTuple):
    """A run or an export to load a policy from."""

    folder: Path
    record: RunRecord | None
    """The run's record, or None if the folder is an export."""


def find_policy(folder: Path) -> PolicySource:
    """Returns the run or the export in `folder`. A population stands for its best member's run."""
    if (folder / "saved_model.pb").exists() and not (folder / FILE_NAME).exists():
        return PolicySource(folder, None)
    record = read_record(folder)
    return (
        find_policy(best_member_folder(folder)) if record.algorithm == PBT else PolicySource(folder, record)
    )
