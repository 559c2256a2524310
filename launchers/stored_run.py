"""The flags that pick a stored policy, and loading it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from launchers.algorithms import DEFAULTS, load_algorithm
from rl_core.errors import InputError
from rl_core.settings.fields import Checked, option
from rl_core.settings.training import TrainingSettings
from rl_core.storage.sources import PolicySource
from rl_core.system.files import local_path
from rl_core.system.imports import import_quietly
from rl_core.system.machine import allotted_cpus, configure_tensorflow

if TYPE_CHECKING:
    from rl_core.algorithm import Algorithm
    from rl_core.evaluation.policy import Policy


@dataclass(frozen=True, kw_only=True)
class StoredRun(Checked):
    """Holds the flags that select a run, a checkpoint and an environment."""

    run_dir: str | None = option(None, "The run's folder. A population's stands for its best member.")
    checkpoint: str = option("newest", "newest, best, or the name of a folder in the run's checkpoints/.")
    env: str | None = option(None, "An environment with the same spaces. Default: the one trained on.")

    @property
    def folder(self) -> Path:
        if self.run_dir is None:
            raise InputError("--run_dir is missing. Pass the folder that training printed.")
        return local_path(self.run_dir, "run_dir")

    def load(self, source: PolicySource) -> "Policy":
        """Loads the policy that these flags pick in `source`."""
        import_quietly("tensorflow")
        if record := source.record:
            configure_tensorflow(min(record.values.get("op_threads") or 1, allotted_cpus()))

        from rl_core.evaluation.loading import load_source
        from rl_core.storage.code import algorithm_to_load

        def find_algorithm(name: str) -> tuple["Algorithm", TrainingSettings]:
            assert record is not None
            if name in DEFAULTS:
                return load_algorithm(name), DEFAULTS[name]
            return algorithm_to_load(source.folder, record)

        return load_source(source, find_algorithm, self.checkpoint, self.env)
