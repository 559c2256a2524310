"""The flags that pick a checkpoint of a stored run, and loading it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from impala_tf.pbt.population import best_member_folder
from launchers.algorithms import DEFAULTS, load_algorithm
from rl_core.errors import InputError
from rl_core.machine import allotted_cpus
from rl_core.run.files import local_path
from rl_core.run.folder import read_record
from rl_core.runtime import configure_tensorflow
from rl_core.settings.fields import Checked, option, override

if TYPE_CHECKING:
    from rl_core.evaluation.policy import Policy


@dataclass(frozen=True, kw_only=True)
class StoredRun(Checked):
    run_dir: str | None = option(None, "The run's folder. A population's stands for its best member.")
    checkpoint: str = option("newest", "newest, best, or the name of a folder in the run's checkpoints/.")
    env: str | None = option(None, "An environment with the same spaces. Default: the one trained on.")

    @property
    def folder(self) -> Path:
        if self.run_dir is None:
            raise InputError("--run_dir is missing. Pass the folder that training printed.")
        return local_path(self.run_dir, "run_dir")

    def load(self) -> "Policy":
        folder = self.folder
        if (record := read_record(folder)).algorithm == "pbt":
            folder = best_member_folder(folder)
            record = read_record(folder)
        if record.algorithm not in DEFAULTS:
            raise InputError(
                f"{self.folder} is a run of {record.algorithm}, which this release lacks. Upgrade."
            )
        settings = record.settings(DEFAULTS[record.algorithm])

        from rl_core.run.saved import load_policy

        configure_tensorflow(min(settings.run.op_threads or 1, allotted_cpus()))
        settings = override(settings, env=self.env or settings.environment.env)
        return load_policy(load_algorithm(record.algorithm), settings, folder, self.checkpoint)
