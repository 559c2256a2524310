"""Keeps the import paths of version 1 working, for the modules that have moved since."""

import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from typing import Any

# Each old module, and the modules of rl_core that now hold its names.
MOVED = {
    "rl_core.atari57": ["environments.atari.scores"],
    "rl_core.devices": ["ops.devices"],
    "rl_core.direct_call": ["ops.compiled"],
    "rl_core.distributions": ["ops.distributions", "ops.metrics"],
    "rl_core.environments.tasks": ["environments.multi_task"],
    "rl_core.extras": ["system.imports"],
    "rl_core.figures": ["ops.metrics"],
    "rl_core.library": ["api"],
    "rl_core.loss_scale": ["ops.optimizer"],
    "rl_core.machine": ["system.machine"],
    "rl_core.networks.core": ["networks.recurrent"],
    "rl_core.networks.initializers": ["networks.heads"],
    "rl_core.networks.inputs": ["networks.encoder"],
    "rl_core.networks.policy_head": ["networks.heads"],
    "rl_core.networks.shards": ["networks.cpu_kernels"],
    "rl_core.optimizer": ["ops.optimizer"],
    "rl_core.plugins": ["system.plugins"],
    "rl_core.recursion": ["ops.returns", "ops.masking"],
    "rl_core.replicas": ["ops.replicas"],
    "rl_core.rewards": ["ops.rewards"],
    "rl_core.run": [],
    "rl_core.run.checkpoints": ["storage.checkpoints"],
    "rl_core.run.console": ["system.console"],
    "rl_core.run.folder": ["storage.folder", "storage.record"],
    "rl_core.run.log_reading": ["storage.log_reading"],
    "rl_core.run.preparation": ["training.setup"],
    "rl_core.run.progress": ["storage.checkpoints"],
    "rl_core.run.remote_actor": ["training.remote_actor"],
    "rl_core.run.saved": ["evaluation.loading"],
    "rl_core.run.training": ["api"],
    "rl_core.runtime": ["system.machine"],
    "rl_core.seeds": ["system.seeds"],
    "rl_core.settings.resolve": ["training.resolve"],
    "rl_core.stopwatch": ["system.timing"],
    "rl_core.task_scores": ["environments.atari.scores"],
    "rl_core.transport.local_server": ["transport.reverb.local_server"],
    "rl_core.transport.priority_tables": ["transport.base"],
    "launchers.assignments": ["settings.assignments"],
    "launchers.flagfiles": ["settings.flagfiles"],
    "impala_tf.pbt.population": ["storage.population"],
    "rnd_tf.ages": ["bonuses.ages"],
    "rnd_tf.bonus": ["bonuses.rnd"],
    "rnd_tf.buffer_memory": ["training.buffer_memory"],
    "rnd_tf.frames": ["bonuses.frames"],
    "rnd_tf.samplers": ["bonuses.samplers"],
}
_RENAMED = {
    "Adaptable": "Hyperparameter",
    "combine_figures": "combine_metrics",
    "importance_weight_figures": "importance_weight_metrics",
}


class _MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes each old module, when it is imported, from the names of the new ones."""

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name not in MOVED:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=not MOVED[name])

    def exec_module(self, module: types.ModuleType) -> None:
        names: dict[str, Any] = {}
        for home in MOVED[module.__name__]:
            names |= vars(importlib.import_module(f"rl_core.{home}"))
        names |= {old: names[new] for old, new in _RENAMED.items() if new in names}
        vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})


def keep_old_import_paths() -> None:
    # First, or Python would take a folder of old bytecode that an upgrade has left for a package.
    sys.meta_path.insert(0, _MovedModules())
