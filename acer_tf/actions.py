"""Presents any action space that ACER can take as one categorical choice, or as one Gaussian vector."""

import itertools
import math

import numpy as np
import tensorflow as tf

from rl_core.environments.action_specs import ActionSpec, DiscreteActions, parts_of
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError
from rl_core.ops.distributions import Categorical, Gaussian

MOST_JOINT_ACTIONS = 1024

_OTHERS = "IMPALA and PPO take it: use launchers.impala or launchers.rnd."


def require_suitable(spec: EnvironmentSpec) -> None:
    """Refuses a mix of discrete and Box parts, and more joint actions than a Q head can learn."""
    counts = spec.action.counts
    if counts and not all(part.spec.counts for part in parts_of(spec.action)):
        raise InputError(
            f"{spec.name}'s action mixes discrete and Box parts, and ACER has a critic for either kind but "
            f"none for both. {_OTHERS}"
        )
    if len(counts) > 1 and math.prod(counts) > MOST_JOINT_ACTIONS:
        raise InputError(
            f"{spec.name}'s action has {math.prod(counts):,} combinations. ACER learns a Q value for each, "
            f"and takes up to {MOST_JOINT_ACTIONS:,}. {_OTHERS}"
        )


def joint_policy(spec: ActionSpec, logits: tf.Tensor) -> Categorical:
    """Returns the distribution over all combinations of independent choices, the last varying fastest."""
    if isinstance(spec, DiscreteActions):
        return Categorical(logits)
    firsts = np.cumsum([0, *spec.counts[:-1]])
    members = np.zeros((sum(spec.counts), math.prod(spec.counts)), np.float32)
    for joint, choices in enumerate(itertools.product(*map(range, spec.counts))):
        members[firsts + choices, joint] = 1
    return Categorical(tf.matmul(logits, members))  # A combination's logit is the sum of its choices'.


def joint_index(spec: ActionSpec, actions: tf.Tensor) -> tf.Tensor:
    """Returns each action's place in `joint_policy`."""
    if isinstance(spec, DiscreteActions):
        return actions
    strides = [float(math.prod(spec.counts[index + 1 :])) for index in range(len(spec.counts))]
    return tf.cast(tf.reduce_sum(tf.cast(actions, tf.float32) * strides, -1), tf.int32)


def joint_gaussian(spec: ActionSpec, parameters: tf.Tensor) -> Gaussian:
    """Returns one Gaussian over all the Box parts, each of which has its means and then its deviations."""
    if len(parts := parts_of(spec)) == 1:
        return Gaussian(parameters)
    means, log_stddevs = zip(
        *(tf.split(parameters[..., part.parameters], 2, -1) for part in parts), strict=True
    )
    return Gaussian(tf.concat([*means, *log_stddevs], -1))
