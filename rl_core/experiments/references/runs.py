"""Reads and writes reference runs. Each is a CSV file, under comments that say how it was made."""

import csv
import json
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rl_core.settings.fields import as_setting, options
from rl_core.settings.flagfiles import packaged_folder
from rl_core.settings.training import TrainingSettings

_COLUMNS = ("frames", "seconds", "return")
_NO_PART_OF_A_RECIPE = ("env", "stop_at_return")


class Evaluation(NamedTuple):
    """Holds the mean return of a final policy, and the half-width of its 95% interval."""

    mean: float
    margin: float
    episodes: int


@dataclass(frozen=True)
class ReferenceRun:
    """Holds the learning curve of one seed of a packaged flagfile."""

    command: str
    """python -m launchers.ALGORITHM --flagfile=NAME, any other flags, and last --seed."""
    commit: str
    hardware: str
    env: str
    budget: int
    recipe: dict[str, Any]
    """Those of its `recipe_values` that are not the defaults."""
    evaluation: Evaluation | None
    frames: np.ndarray
    seconds: np.ndarray
    returns: np.ndarray

    @property
    def algorithm(self) -> str:
        return shlex.split(self.command)[2].removeprefix("launchers.")

    @property
    def flagfile(self) -> str:
        return shlex.split(self.command)[3].removeprefix("--flagfile=")

    @property
    def flags(self) -> list[str]:
        """The flags that it adds to the flagfile, apart from the seed."""
        return shlex.split(self.command)[4:-1]

    @property
    def seed(self) -> int:
        return int(self.command.rpartition("--seed=")[2])

    @property
    def is_finished(self) -> bool:
        return bool(self.frames[-1] >= self.budget)

    def as_csv(self) -> str:
        notes = {name: value for name, value in asdict(self).items() if not isinstance(value, np.ndarray)}
        notes["evaluation"] = self.evaluation and self.evaluation._asdict()
        lines = [*(f"# {name}: {json.dumps(value)}" for name, value in notes.items()), ",".join(_COLUMNS)]
        points = zip(self.frames, self.seconds, self.returns, strict=True)
        return "\n".join([*lines, *("{:.0f},{:.1f},{:.5g}".format(*point) for point in points), ""])


def read_reference_run(path: Path) -> ReferenceRun:
    lines = path.read_text(encoding="utf-8").splitlines()
    comments = [line[2:].split(": ", 1) for line in lines if line.startswith("# ")]
    notes = {name: json.loads(value) for name, value in comments}
    notes["recipe"] = {name: as_setting(value) for name, value in notes["recipe"].items()}
    notes["evaluation"] = notes["evaluation"] and Evaluation(**notes["evaluation"])
    frames, seconds, returns = np.array(list(csv.reader(lines[len(comments) + 1 :])), float).T
    return ReferenceRun(**notes, frames=frames, seconds=seconds, returns=returns)


def packaged_curves_folder() -> Path:
    return packaged_folder("").with_name("curves")


def read_references() -> list[list[ReferenceRun]]:
    """Returns the seeds of each command that has packaged curves."""
    seeds: dict[tuple[str, ...], list[ReferenceRun]] = {}
    for run in map(read_reference_run, sorted(packaged_curves_folder().rglob("*.csv"))):
        seeds.setdefault((run.algorithm, run.flagfile, run.env, *run.flags), []).append(run)
    return [sorted(runs, key=lambda run: run.seed) for _, runs in sorted(seeds.items())]


def recipe_values(settings: TrainingSettings) -> dict[str, Any]:
    """Returns the settings that shape a learning curve on any machine."""
    return {
        setting.name: setting.value
        for setting in options(settings)
        if setting.scope.groups_runs
        and not (setting.scope.follows_machine or setting.scope.per_command or setting.scope.only_logged)
        and setting.name not in _NO_PART_OF_A_RECIPE
    }


def recipe_of(stored: Mapping[str, Any], defaults: TrainingSettings) -> dict[str, Any]:
    """Returns the recipe of a run with the `stored` settings, without the values that are defaults."""
    usual = recipe_values(defaults)
    return {name: stored[name] for name in usual if stored.get(name, usual[name]) != usual[name]}
