"""Distributions over several choices, and ACER's view of them, against sums over every combination."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from scipy import special, stats

from acer_tf.actions import joint_index, joint_policy
from acer_tf.discrete_loss import discrete_loss
from acer_tf.settings import LossSettings
from rl_core.environments.action_specs import action_spec
from rl_core.networks.actions import embed, mask_parameters
from rl_core.ops.distributions import MASKED_LOGIT, Categorical, distribution_for
from rl_core.trajectory import Transitions

DIALS = action_spec(spaces.MultiDiscrete([3, 3, 2]))
LOGITS = np.float32([0.3, -1, 2, 0, 1, -0.5, 0.7, -0.2])
COMBINATIONS = list(itertools.product(range(3), range(3), range(2)))
CHANCES = [special.softmax(part) for part in np.split(LOGITS, [3, 6])]
JOINT = np.array([np.prod([p[i] for p, i in zip(CHANCES, each, strict=True)]) for each in COMBINATIONS])


def test_independent_choices_multiply():
    policy = distribution_for(DIALS, tf.constant([LOGITS] * 18))
    np.testing.assert_allclose(policy.log_prob(tf.constant(COMBINATIONS)), np.log(JOINT), rtol=1e-5)
    np.testing.assert_allclose(policy.entropy(), stats.entropy(JOINT), rtol=1e-5)
    assert policy.mode()[0].numpy().tolist() == [2, 1, 0]


def test_acer_enumerates_the_same_distribution():
    np.testing.assert_allclose(joint_policy(DIALS, tf.constant([LOGITS])).probs[0], JOINT, rtol=1e-5)
    assert joint_index(DIALS, tf.constant(COMBINATIONS)).numpy().tolist() == list(range(18))


def test_the_parts_of_a_nest_are_drawn_independently():
    nest = action_spec(spaces.Tuple([spaces.Discrete(3), spaces.Discrete(3), spaces.MultiBinary(1)]))
    for spec in (nest, DIALS):
        drawn = distribution_for(spec, tf.tile(LOGITS[None], [40_000, 1])).sample(
            tf.constant([1, 2], tf.int64)
        )
        np.testing.assert_allclose(np.bincount(joint_index(spec, drawn)) / 40_000, JOINT, atol=0.008)


def test_a_mix_adds_a_density_to_a_probability_and_masks_only_choices():
    spec = action_spec(spaces.Tuple([spaces.Box(0, 10, (1,)), spaces.Discrete(3)]))
    parameters = tf.constant([[0.25, np.log(0.5), 1.0, 9.0, 0.0]], tf.float32)
    policy = distribution_for(spec, mask_parameters(spec, parameters, tf.constant([[True, False, True]])))
    chances, normal = special.softmax([1, 0]), stats.norm(0.25, 0.5)
    assert policy.log_prob(tf.constant([[1.5, 2]])).numpy() == pytest.approx(
        normal.logpdf(1.5) + np.log(chances[1])
    )
    assert policy.entropy().numpy() == pytest.approx(normal.entropy() + stats.entropy(chances))
    assert embed(spec, tf.constant([[[1.5, 2]]])).numpy().tolist() == [[[1, 0, 0, 1]]]


def test_acers_gradient_with_a_masked_action_is_that_without_the_action():
    generator = np.random.default_rng(0)
    logits, behaviour, average, q = np.float32(generator.normal(size=(4, 5, 2, 3)))
    ones = np.ones((5, 2), np.float32)
    transitions = Transitions(generator.integers(3, size=(5, 2)), -3 * ones, 0.9 * ones, ones > 0, ones < 0)
    settings = LossSettings(trust_region_delta=0.1, truncation_threshold=1.2, entropy_cost=0.3)

    def gradient(extra):
        def padded(x, value=MASKED_LOGIT):
            return tf.pad(x, [[0, 0], [0, 0], [0, extra]], constant_values=value)

        with tf.GradientTape() as tape:
            tape.watch(own := tf.constant(logits))
            policies = [Categorical(padded(x)) for x in (own, behaviour, average)]
            loss, metrics = discrete_loss(*policies, padded(q, 50.0), tf.ones((6, 2)), transitions, settings)
        assert 0 < metrics["projected_share"] < 1
        return tape.gradient(loss, own)

    np.testing.assert_allclose(gradient(extra=2), gradient(extra=0), atol=1e-6)


@pytest.mark.parametrize(
    ("space", "is_bounded"),
    [
        (spaces.Box(np.finfo(np.float32).min, np.finfo(np.float32).max, (1,)), False),
        (spaces.Box(np.finfo(np.float64).min, np.finfo(np.float64).max, (1,), np.float64), False),
        (spaces.Box(-(2**31), 2**31 - 1, (1,), np.int32), False),
        (spaces.Box(-128, 127, (1,), np.int8), True),
    ],
    ids=str,
)
def test_a_types_limits_are_no_bounds(space, is_bounded):
    action = action_spec(space).to_environment(np.float32([[1]]))[0]
    assert (action.item(), action.dtype) == (127 if is_bounded else 1, space.dtype)
