"""What the algorithms share. Nothing here asks which algorithm is calling.

`rl_core.adapters` has the environments and policies for TF-Agents.
"""

from typing import TYPE_CHECKING

from rl_core.moved import keep_old_import_paths
from rl_core.system.imports import lazy_attributes

if TYPE_CHECKING:
    from rl_core.errors import InputError, RunError
    from rl_core.evaluation.policy import Policy, load_export
    from rl_core.evaluation.scores import evaluate
    from rl_core.settings.training import OptimizerSettings
    from rl_core.transport.reverb.local_server import LocalServer

__all__ = ["InputError", "LocalServer", "OptimizerSettings", "Policy", "RunError", "evaluate", "load_export"]
__getattr__ = lazy_attributes(
    __name__,
    Policy=".evaluation.policy",
    load_export=".evaluation.policy",
    evaluate=".evaluation.scores",
    InputError=".errors",
    RunError=".errors",
    OptimizerSettings=".settings.training",
    LocalServer=".transport.reverb.local_server",
)


keep_old_import_paths()
