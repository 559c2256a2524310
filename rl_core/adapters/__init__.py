"""TF-Agents' interfaces over this project's parts. Nothing else imports tf_agents.

Each algorithm's package has its `TFAgent`, such as `impala_tf.ImpalaAgent`.
"""

import contextlib
import io

from rl_core.system.imports import import_quietly, require_tf_agents

require_tf_agents(
    "rl_core.adapters, which has the TFAgents and TFPolicies,", otherwise="use `train` and `load`"
)
import_quietly("tensorflow")
# TF-Agents imports the old Gym, which prints a notice that no warning filter stops.
with contextlib.redirect_stderr(io.StringIO()):
    import gym  # noqa: F401

from rl_core.adapters.environments import load_environment  # noqa: E402
from rl_core.adapters.policy import NetworkPolicy  # noqa: E402

__all__ = ["NetworkPolicy", "load_environment"]
