"""Makes the updates recorded from PFRL's ACER, whose actions are continuous."""

import math
from unittest import mock

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from acer_tf import continuous_loss
from acer_tf.agent import ACER
from acer_tf.settings import AcerSettings
from rl_core.environments.specs import BoxActions
from tests.originals.learners import Weights, make_learner, vector_observations
from tests.originals.unrolls import Rows
from tests.originals.watching import watch, watch_gradients

KEYS = {"batches", "average_weights", "behaviour_mean", "noise"}


def run(recording, last_rows):
    first = recording["batches"][0]
    actions = BoxActions(spaces.Box(-1, 1, np.shape(first["actions"])[2:]))
    learner = make_learner(ACER, AcerSettings(), recording, vector_observations(first), actions)
    weights = Weights(_parts(learner.network), recording["weights"])
    average = Weights(_parts(learner.average_network), recording["average_weights"])
    # A variable, because the compiled step would keep the first batch's noise as a constant.
    noise = tf.Variable(0.0, shape=tf.TensorShape(None), trainable=False)
    with (
        mock.patch.object(tf.random, "stateless_normal", lambda shape, **_: tf.reshape(noise, shape)),
        watch(continuous_loss, "critic_targets", argument=0) as q_taken,
        watch(continuous_loss, "critic_targets") as q_retrace,
        watch(continuous_loss, "traced_returns") as q_opc,
        watch(continuous_loss, "value_targets") as value_targets,
        watch_gradients(learner.optimizer) as gradients,
    ):
        for batch in recording["batches"]:
            rows = Rows(batch, last_rows)
            noise.assign(np.stack([rows.padded(draw) for draw in np.float32(batch["noise"])]))
            mean = np.float32(batch["behaviour_mean"])
            log_stddev = np.full_like(mean, math.log(recording["settings"]["policy_stddev"]))
            unroll = rows.unroll(
                observations=np.float32(batch["observations"]),
                actions=np.float32(batch["actions"]),
                behaviour=np.concatenate([mean, log_stddev], -1),
            )
            metrics = learner.update(unroll, budget_spent=0.0)
            yield metrics | {
                "q_taken": rows.recorded(q_taken.pop()),
                "q_retrace": rows.recorded(q_retrace.pop()),
                "q_opc": rows.recorded(q_opc.pop()),
                "value_targets": rows.recorded(value_targets.pop()),
                "gradients": weights.named(gradients.pop(), learner.network),
                "weights_after": weights.values(),
                "average_after": average.values(),
            }


def _parts(network):
    policy_torso, critic_torso = network.body.torsos
    return {
        "policy_hidden": policy_torso,
        "critic_hidden": critic_torso,
        "mean": network.mean_head,
        "value": network.value_head,
        "advantage_hidden": network.advantage_torso,
        "advantage": network.advantage_head,
    }
