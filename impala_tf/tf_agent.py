"""IMPALA for TF-Agents."""

import tensorflow as tf

from impala_tf.agent import LIBRARY
from rl_core.adapters.agent import LearnerAgent
from rl_core.ops.replicas import Metrics
from rl_core.trajectory import Unroll


class ImpalaAgent(LearnerAgent):
    """Exposes IMPALA as a `TFAgent`. Each call of `train` is one V-trace step."""

    library = LIBRARY

    def _update(self, unroll: Unroll, budget_spent: tf.Tensor) -> Metrics:
        return self.learner.compiled_step(unroll, budget_spent)
