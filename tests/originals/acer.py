"""Makes the updates recorded from OpenAI Baselines' ACER, whose actions are discrete."""

import numpy as np

from acer_tf import discrete_loss
from acer_tf.agent import ACER
from acer_tf.settings import AcerSettings
from tests.originals.learners import Weights, discrete_actions, make_learner, vector_observations
from tests.originals.unrolls import Rows
from tests.originals.watching import watch, watch_gradients

KEYS = {"batches", "average_weights", "behaviour_logits"}


def run(recording, last_rows):
    first = recording["batches"][0]
    specs = vector_observations(first), discrete_actions(first)
    learner = make_learner(ACER, AcerSettings(), recording, *specs)
    weights = Weights(_parts(learner.network), recording["weights"])
    average = Weights(_parts(learner.average_network), recording["average_weights"])
    with watch(discrete_loss, "critic_targets") as q_retrace, watch_gradients(learner.optimizer) as gradients:
        for batch in recording["batches"]:
            rows = Rows(batch, last_rows)
            unroll = rows.unroll(
                observations=np.float32(batch["observations"]),
                actions=np.int32(batch["actions"]),
                behaviour=np.float32(batch["behaviour_logits"]),
            )
            metrics = learner.update(unroll, budget_spent=0.0)
            yield metrics | {
                "q_retrace": rows.recorded(q_retrace.pop()),
                "gradients": weights.named(gradients.pop(), learner.network),
                "weights_after": weights.values(),
                "average_after": average.values(),
            }


def _parts(network):
    return {"hidden": network.body.torsos[0], "policy": network.policy_head, "q": network.q_head}
