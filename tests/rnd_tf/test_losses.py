import math

import numpy as np
import pytest
import tensorflow as tf

from rl_core.ops.distributions import Categorical
from rl_core.trajectory import Transitions
from rnd_tf.losses import Streams, Targets, ppo_loss, ppo_targets
from rnd_tf.settings import PpoSettings
from tests.oracles import column

# Rows: MID, MID, LAST (a time limit), FIRST.
TRANSITIONS = Transitions(
    actions=np.zeros((3, 1), np.int32),
    rewards=column([1, 2, 0]),
    discounts=column([0.9, 0.9, 0.9]),
    valid=np.array([[True], [True], [False]]),
    ends_episode=np.array([[False], [True], [False]]),
)


@pytest.mark.parametrize(
    ("is_terminal", "extrinsic"), [(False, [1.8 + 0.45 * 2.7, 2.7, 0]), (True, [1.8, 0, 0])]
)
def test_targets_by_hand(is_terminal, extrinsic):
    settings = PpoSettings(
        extrinsic_coefficient=3, intrinsic_coefficient=0.5, gae_lambda=0.5, time_limit_is_terminal=is_terminal
    )
    values = Streams(tf.constant(column([1, 2, 3, 4])), tf.constant(column([2, 0, 4, 2])))
    targets = ppo_targets(values, TRANSITIONS, tf.constant(column([1, 1, 5])), 0.5, settings)
    # The intrinsic δ are −1, 3 and 2, and their sum runs through the episode's end.
    intrinsic = column([-1 + 0.25 * 3.5, 3.5, 2])
    np.testing.assert_allclose(targets.advantages, 3 * column(extrinsic) + 0.5 * intrinsic)
    np.testing.assert_allclose(targets.returns.extrinsic, column(extrinsic) + column([1, 2, 3]))
    np.testing.assert_allclose(targets.returns.intrinsic, intrinsic + column([2, 0, 4]))


@pytest.mark.parametrize(
    ("discounts", "advantages"),
    [([0.9, 0.9, 0.9], [-0.25, 3, 0]), ([0.9, 0, 0.9], [-0.75, 1, 0]), ([0, 0.9, 0.9], [-0.25, 3, 0])],
    ids=["time limit", "game over", "lost life"],
)
def test_an_episodic_bonus_is_cut_only_where_the_episode_terminates(discounts, advantages):
    settings = PpoSettings(extrinsic_coefficient=0, gae_lambda=0.5)
    values = Streams(tf.constant(column([1, 2, 3, 4])), tf.constant(column([2, 0, 4, 2])))
    transitions = TRANSITIONS._replace(discounts=column(discounts))
    targets = ppo_targets(
        values, transitions, tf.constant(column([1, 1, 5])), 0.5, settings, is_episodic=True
    )
    np.testing.assert_allclose(targets.advantages, column(advantages))


def loss_and_gradients(probabilities, advantages, **settings):
    """The action taken has probability 0.5 under μ, and `probabilities` under π."""
    logits = tf.Variable(np.log([[[p, 1 - p]] for p in probabilities]))
    values = Streams(tf.Variable(column([1, 2, 3])), tf.Variable(column([0, 0, 0])))
    targets = Targets(tf.constant(column(advantages)), Streams(column([2, 5, 99]), column([1, 2, 2])))
    with tf.GradientTape() as tape:
        behaviour = Categorical(tf.zeros_like(logits))
        loss, metrics = ppo_loss(
            Categorical(logits), behaviour, values, TRANSITIONS, targets, PpoSettings(**settings)
        )
    return float(loss), metrics, tape.gradient(loss, [logits, *values])


def test_the_loss_by_hand():
    loss, metrics, _ = loss_and_gradients(
        [0.8, 0.55, 0.1], [2, -1, 99], clip_range=0.25, value_cost=0.3, entropy_cost=0.2
    )
    entropy = np.mean([-p * math.log(p) - (1 - p) * math.log(1 - p) for p in (0.8, 0.55)])
    surrogate, extrinsic, intrinsic = (1.25 * 2 - 1.1) / 2, (1 + 9) / 2 / 2, (1 + 4 + 4) / 3 / 2
    assert loss == pytest.approx(-surrogate + 0.3 * (extrinsic + intrinsic) - 0.2 * entropy)
    assert metrics["clipped_share"] == 0.5


@pytest.mark.parametrize(
    ("probability", "advantage", "moves"),
    [(0.8, 1, False), (0.8, -1, True), (0.2, 1, True), (0.2, -1, False)],
)
def test_clipping_stops_only_moves_further_out(probability, advantage, moves):
    *_, (gradient, _, _) = loss_and_gradients([probability] * 3, [advantage] * 3, entropy_cost=0)
    assert np.sign(-gradient[:, 0, 0]).tolist() == [advantage * moves] * 2 + [0]


def test_advantages_are_standardised_over_the_actions_taken():
    loss, *_ = loss_and_gradients(
        [0.54, 0.5, 0.5], [7, 3, 99], normalise_advantages=True, value_cost=0, entropy_cost=0
    )
    assert loss == pytest.approx(-(1.08 - 1) / 2)


@pytest.mark.parametrize("stream", Streams._fields)
def test_a_head_whose_coefficient_is_zero_is_not_trained(stream):
    *_, (_, *gradients) = loss_and_gradients([0.5] * 3, [1] * 3, **{f"{stream}_coefficient": 0})
    assert [gradient is None for gradient in gradients] == [name == stream for name in Streams._fields]
