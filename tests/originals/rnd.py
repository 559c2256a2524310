"""Makes the updates recorded from OpenAI's random-network-distillation."""

import contextlib
from unittest import mock

import numpy as np
import tensorflow as tf

from rl_core.environments.specs import ObservationSpec
from rl_core.transport.base import Drawn
from rnd_tf.agent import RND
from rnd_tf.settings import RndSettings
from tests.originals.learners import Weights, discrete_actions, make_learner
from tests.originals.unrolls import Rows
from tests.originals.watching import take, watch, watch_gradients

KEYS = {"rollouts", "warm_up_frames", "predictor_frames"}


def run(recording, last_rows):
    first = recording["rollouts"][0]
    spec = ObservationSpec(_stacks(first).shape[2:], np.dtype(np.uint8), is_pixels=True, is_frame_stack=True)
    learner = make_learner(RND, RndSettings(), recording, spec, discrete_actions(first))
    network, exploration, bonus = learner.network, learner.exploration, learner.exploration.bonus
    weights = Weights(_parts(network, bonus), recording["weights"])
    # The warm-up reads only the newest frame of a stack, so stacks of one will do.
    learner.warm_up(np.uint8(recording["warm_up_frames"])[:, :, None])
    with (
        contextlib.closing(learner),
        watch(bonus, "errors") as errors,
        watch(bonus, "scale") as bonuses,
        watch(learner, "compiled_targets") as minibatch_targets,
        watch(learner, "compiled_step") as ppo_steps,
        watch(exploration, "train_predictor") as predictor_steps,
        watch_gradients(learner.optimizer) as ppo_gradients,
        watch_gradients(bonus.optimizer) as predictor_gradients,
    ):
        for rollout in recording["rollouts"]:
            unroll = Rows(rollout, last_rows).unroll(
                observations=_stacks(rollout),
                actions=np.int32(rollout["actions"]),
                behaviour=np.float32(rollout["behaviour_logits"]),
            )
            with mock.patch.object(exploration.sampler, "draw", side_effect=_draws(rollout)):
                learner.update(unroll, budget_spent=0.0)
            targets = tf.nest.map_structure(lambda *parts: np.hstack(parts), *take(minibatch_targets))
            yield _losses(take(ppo_steps), take(predictor_steps)) | {
                "errors": errors.pop(),
                "bonuses": bonuses.pop(),
                "return_variance": bonus.sum_moments.variance.numpy(),
                "observation_mean": bonus.encoder.moments.mean.numpy(),
                "observation_variance": bonus.encoder.moments.variance.numpy(),
                "intrinsic_returns": targets.returns.intrinsic,
                "extrinsic_returns": targets.returns.extrinsic,
                "advantages": targets.advantages,
                "first_gradients": weights.named(take(ppo_gradients)[0], network)
                | weights.named(take(predictor_gradients)[0], bonus.predictor),
                "weights_after": weights.values(),
            }


def _parts(network, bonus):
    return {
        "hidden": network.body.torsos[0],
        "policy_branch": network.policy_branch,
        "critic_branch": network.critic_branch,
        "policy": network.policy_head,
        "intrinsic": network.intrinsic_head,
        "extrinsic": network.extrinsic_head,
        "target": bonus.target,
        "predictor": bonus.predictor,
    }


def _stacks(rollout):
    """Returns the observations with their frames first, [T+1, B, C, H, W]."""
    return np.moveaxis(np.uint8(rollout["observations"]), -1, 2)


def _draws(rollout):
    """Lists the frames that the original's random mask kept in each step, as a sampler's draws."""
    frames = np.concatenate(_stacks(rollout)[1:, :, -1])
    kept = map(np.array, rollout["predictor_frames"])
    return [Drawn(items=frames[indices], serials=indices, keys=indices) for indices in kept]


def _losses(ppo_steps, predictor_steps):
    """Returns each metric over the steps. The original adds up losses that we keep apart."""
    steps = [ppo | predictor for ppo, predictor in zip(ppo_steps, predictor_steps, strict=True)]
    metrics = {name: np.array([step[name] for step in steps]) for name in steps[0]}
    return metrics | {
        "value_loss": metrics["value_loss"] + metrics["intrinsic_value_loss"],
        "total_loss": metrics["loss"] + metrics["predictor_loss"],
    }
