"""What the algorithms share. Nothing here asks which algorithm is calling.

`rl_core.adapters` has the environments and policies for TF-Agents.
"""

from typing import TYPE_CHECKING

from rl_core.moved import keep_old_import_paths
from rl_core.system.imports import lazy_attributes
from rl_core.system.machine import prepare_gpus

if TYPE_CHECKING:
    from rl_core.algorithm import Algorithm, Learner
    from rl_core.api import Library
    from rl_core.bonuses.base import Bonus
    from rl_core.errors import InputError, RunError
    from rl_core.evaluation.policy import Policy, load_export
    from rl_core.evaluation.scores import evaluate
    from rl_core.settings.training import OptimizerSettings
    from rl_core.training.callbacks import Callback
    from rl_core.transport.reverb.local_server import LocalServer

__all__ = [
    "Algorithm",
    "Bonus",
    "Callback",
    "InputError",
    "Learner",
    "Library",
    "LocalServer",
    "OptimizerSettings",
    "Policy",
    "RunError",
    "evaluate",
    "load_export",
]
__getattr__ = lazy_attributes(
    __name__,
    Algorithm=".algorithm",
    Learner=".algorithm",
    Library=".api",
    Bonus=".bonuses.base",
    Callback=".training.callbacks",
    Policy=".evaluation.policy",
    load_export=".evaluation.policy",
    evaluate=".evaluation.scores",
    InputError=".errors",
    RunError=".errors",
    OptimizerSettings=".settings.training",
    LocalServer=".transport.reverb.local_server",
)


prepare_gpus()
keep_old_import_paths()
