"""Makes the updates recorded from DeepMind's scalable_agent."""

import numpy as np

from impala_tf import losses
from impala_tf.agent import IMPALA
from impala_tf.settings import ImpalaSettings
from tests.originals.learners import Weights, discrete_actions, make_learner, vector_observations
from tests.originals.unrolls import Rows
from tests.originals.watching import watch, watch_gradients

KEYS = {"batches", "behaviour_logits", "budget_spent"}


def run(recording, last_rows):
    first = recording["batches"][0]
    specs = vector_observations(first), discrete_actions(first)
    learner = make_learner(IMPALA, ImpalaSettings(), recording, *specs)
    network = learner.network
    parts = {"hidden": network.body.torsos[0], "policy": network.policy_head, "value": network.value_head}
    weights = Weights(parts, recording["weights"])
    with watch(losses, "corrected_targets") as vtraces, watch_gradients(learner.optimizer) as gradients:
        for batch in recording["batches"]:
            rows = Rows(batch, last_rows)
            unroll = rows.unroll(
                observations=np.float32(batch["observations"]),
                actions=np.int32(batch["actions"]),
                behaviour=np.float32(batch["behaviour_logits"]),
            )
            metrics = learner.update(unroll, batch["budget_spent"])
            vtrace = vtraces.pop()
            yield {
                "targets": rows.recorded(vtrace.targets),
                "advantages": rows.recorded(vtrace.advantages),
                "loss": metrics["loss"],
                "gradients": weights.named(gradients.pop(), network),
                "weights_after": weights.values(),
            }
