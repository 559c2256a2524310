"""PPO's minibatches, drawn by advantage."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from rl_core.trajectory import FIRST, LAST, MID, to_transitions
from rnd_tf.learner import RndLearner
from rnd_tf.losses import Streams, Targets
from rnd_tf.minibatches import draw_probabilities, drawn_minibatches, importance_weights
from rnd_tf.settings import PpoSettings
from tests.harness import make_actor, small_network, task


def rollout(**values):
    settings, network = small_network("rnd", env=task("Counting"), minibatch_sampling="advantage", **values)
    return RndLearner(network, settings), make_actor(settings, network).unroll(5)


def test_probabilities_and_weights_by_hand():
    advantages = np.array([0, 1, -1, 2])
    probabilities = draw_probabilities(np.abs(advantages))
    assert_allclose(probabilities, [0.125, 0.25, 0.25, 0.375])
    assert_allclose(importance_weights(probabilities, 1), [2, 1, 1, 2 / 3], 1e-6)
    assert_allclose(importance_weights(probabilities, 0.5) ** 2, [2, 1, 1, 2 / 3], 1e-6)
    assert probabilities * importance_weights(probabilities, 1) @ advantages == pytest.approx(0.5)
    assert_allclose(draw_probabilities(np.zeros((2, 2))), 0.25)


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_drawn_row_keeps_its_own_state_action_and_targets(recurrent):
    _, unroll = rollout(recurrent=recurrent)
    numbers, whole = np.arange(20, dtype=np.float32).reshape(5, 4), to_transitions(unroll)
    settings = PpoSettings(epochs=300, minibatches=2, minibatch_correction=0.5)
    sizes = numbers * whole.valid
    sizes = np.broadcast_to(sizes.mean(axis=0), (5, 4)) if recurrent else sizes
    expected, counts = (0.5 / 20 + 0.5 * sizes / sizes.sum()).ravel(), np.zeros(20)
    targets = Targets(-numbers, Streams(numbers, 2 * numbers))
    for part, own in drawn_minibatches(unroll, targets, settings, np.random.default_rng(0)):
        drawn = own.returns.extrinsic.astype(int)
        places = np.divmod(drawn, 4)
        assert_array_equal(part.steps.observation[:-1], unroll.steps.observation[places])
        assert_array_equal(part.behaviour, unroll.behaviour[places])
        assert_array_equal(to_transitions(part).actions, whole.actions[places])
        assert_array_equal(to_transitions(part).valid, whole.valid[places])
        assert_array_equal([-own.advantages, own.returns.intrinsic / 2], [drawn, drawn])
        assert_allclose(own.weights, (20 * expected[drawn]) ** -0.5, 1e-6)
        assert not recurrent or (places[0] == np.arange(5)[:, None]).all()
        np.add.at(counts, drawn, 1)
    assert counts.sum() == 300 * 20
    assert_allclose(counts / counts.sum(), expected, atol=0.01)


def test_the_weighted_gradient_of_a_large_draw_is_that_of_the_rollout():
    learner, unroll = rollout(normalise_advantages=True, initializer="truncated_normal", bonus="none")
    step_types = np.full_like(unroll.steps.step_type, MID)
    step_types[1::3], step_types[2::3] = LAST, FIRST
    unroll = unroll._replace(steps=unroll.steps._replace(step_type=step_types))
    advantages = np.random.default_rng(0).exponential(size=(5, 4)).astype(np.float32) ** 2
    targets, weights = (
        Targets(advantages, Streams(advantages, advantages)),
        learner.network.trainable_variables,
    )

    @tf.function(autograph=False)
    def gradient(*arguments):
        with tf.GradientTape() as tape:
            loss, _ = learner.loss(*arguments)
        parts = tape.gradient(loss, weights, unconnected_gradients="zero")
        return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)

    def error(correction):
        settings = PpoSettings(
            epochs=300, minibatches=1, normalise_advantages=True, minibatch_correction=correction
        )
        drawn = drawn_minibatches(unroll, targets, settings, np.random.default_rng(0))
        return np.linalg.norm(np.mean([gradient(*pair) for pair in drawn], 0) - exact) / np.linalg.norm(exact)

    exact = gradient(unroll, targets)
    assert error(1) < 0.05 and error(0) > 0.5


def test_an_update_takes_its_usual_steps_in_one_trace():
    learner, unroll = rollout(epochs=3)
    for _ in range(2):
        learner.update(unroll, 0)
    assert int(learner.optimizer.steps) == 12 and learner.compiled_step.experimental_get_tracing_count() == 1
