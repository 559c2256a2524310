"""Writes a policy as a SavedModel that needs TensorFlow alone."""

from pathlib import Path

import tensorflow as tf

from rl_core.distributions import Categorical, distribution_for
from rl_core.environments.specs import BoxActions, DiscreteActions
from rl_core.networks.actions import environment_shaped, from_environment, to_environment
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.run.files import whole_folder
from rl_core.trajectory import FIRST, MID, Step


def export_policy(network: PolicyNetwork, path: Path) -> None:
    """`serving_default` speaks the environment's units on both sides. See docs/evaluation.md."""
    actions, state_size = network.spec.action, network.body.state_size
    observation_spec = tf.TensorSpec.from_spec(network.step_signature(None).observation, "observation")

    def respond(step: Step, state: tf.Tensor) -> dict[str, tf.Tensor]:
        output = network.one_step(step, state)
        policy = distribution_for(actions, output.policy)
        seed = tf.random.uniform([2], maxval=tf.int32.max, dtype=tf.int32)
        response = {
            "action": to_environment(actions, policy.sample(seed)),
            "greedy_action": to_environment(actions, policy.mode()),
            "value": output.value,
        }
        if isinstance(policy, Categorical):
            response["logits"] = policy.logits
        else:
            assert isinstance(actions, BoxActions)
            response["mean"] = environment_shaped(actions, policy.mean * actions.half_range + actions.centre)
            response["stddev"] = environment_shaped(actions, policy.stddev * actions.half_range)
        return response | ({"state": output.state} if state_size else {})

    def feed_forward(observation: tf.Tensor) -> dict[str, tf.Tensor]:
        batch_size = tf.shape(observation)[0]
        unread = tf.zeros([batch_size])
        return respond(Step(unread, observation, unread, unread, unread), network.initial_state(batch_size))

    def recurrent(
        observation: tf.Tensor,
        is_first: tf.Tensor,
        prev_action: tf.Tensor,
        reward: tf.Tensor,
        state: tf.Tensor,
    ) -> dict[str, tf.Tensor]:
        action = from_environment(actions, prev_action)
        return respond(
            Step(tf.where(is_first, FIRST, MID), observation, action, reward, tf.ones_like(reward)), state
        )

    signature = [observation_spec]
    if state_size:
        shape, dtype = (
            ((), tf.int64)
            if isinstance(actions, DiscreteActions)
            else (actions.space.shape, actions.space.dtype)
        )
        signature += [
            tf.TensorSpec([None], tf.bool, "is_first"),
            tf.TensorSpec([None, *shape], dtype, "prev_action"),
            tf.TensorSpec([None], tf.float32, "reward"),
            tf.TensorSpec([None, state_size], tf.float32, "state"),
        ]

    # A bare module, so that nothing of Keras or of this package is needed to load it.
    module = tf.Module()
    module.weights = list(network.variables)
    module.serve = tf.function(
        recurrent if state_size else feed_forward, input_signature=signature, autograph=False
    )
    # A seed left from training would make every process that loads the export draw the same actions.
    tf.random.set_seed(None)
    with whole_folder(path) as draft:
        tf.saved_model.save(module, str(draft), signatures={"serving_default": module.serve})
