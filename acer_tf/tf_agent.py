"""ACER for TF-Agents."""

import tensorflow as tf

from acer_tf.agent import LIBRARY
from rl_core.adapters.agent import LearnerAgent
from rl_core.ops.replicas import Metrics
from rl_core.trajectory import Unroll


class AcerAgent(LearnerAgent):
    """Exposes ACER as a `TFAgent`.

    Each call of `train` is one step, on fresh or on replayed trajectories. The loop sets their ratio.
    """

    library = LIBRARY

    def _update(self, unroll: Unroll, budget_spent: tf.Tensor) -> Metrics:
        metrics = self.learner.compiled_step(unroll, budget_spent)
        self.network.body.track_observations(unroll.steps)
        return metrics
