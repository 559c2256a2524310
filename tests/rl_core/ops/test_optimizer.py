import keras
import numpy as np
import pytest
import tensorflow as tf

from rl_core.ops.optimizer import Optimizer
from rl_core.settings.training import OptimizerSettings


def descend(settings, gradients, budget_spent=0.0):
    """Two scalar weights, from 0, after a step on each pair of gradients."""
    weights = [tf.Variable(0.0), tf.Variable(0.0)]
    step = tf.function(Optimizer(weights, settings).step)
    metrics = [step([tf.constant(float(g)) for g in pair], tf.constant(budget_spent)) for pair in gradients]
    return np.array([weight.numpy() for weight in weights]), metrics


GRADIENTS = np.array([[0.1, -2], [0.5, 1], [-0.3, 0.2]])


def test_rmsprop_starts_at_1_with_epsilon_inside_the_root():
    settings = OptimizerSettings(
        learning_rate=0.2, rmsprop_decay=0.7, optimizer_epsilon=0.3, rmsprop_momentum=0.4
    )
    expected, mean_square, momentum = np.zeros(2), np.ones(2), np.zeros(2)
    for gradient in GRADIENTS:
        mean_square = 0.7 * mean_square + 0.3 * gradient**2
        momentum = 0.4 * momentum + 0.2 * gradient / np.sqrt(mean_square + 0.3)
        expected -= momentum
    np.testing.assert_allclose(descend(settings, GRADIENTS)[0], expected, rtol=1e-5)


def test_adam_is_the_one_in_keras():
    weights, reference = tf.Variable([0.0, 0.0]), keras.optimizers.Adam(0.2, epsilon=0.01)
    for gradient in GRADIENTS:
        reference.apply_gradients([(tf.constant(gradient, tf.float32), weights)])
    settings = OptimizerSettings(optimizer="adam", learning_rate=0.2, optimizer_epsilon=0.01)
    np.testing.assert_allclose(descend(settings, GRADIENTS)[0], weights, rtol=1e-4)


def test_clipping_is_global_and_the_norm_is_logged_before_it():
    clipped, metrics = descend(OptimizerSettings(max_gradient_norm=2.5), [[3, 4]])
    np.testing.assert_allclose(clipped, descend(OptimizerSettings(), [[1.5, 2]])[0])
    assert metrics[0]["gradient_norm"] == 5


def test_a_limit_of_zero_turns_clipping_off():
    off, loose = (descend(OptimizerSettings(max_gradient_norm=limit), [[300, 0.01]])[0] for limit in (0, 1e9))
    np.testing.assert_allclose(off, loose, rtol=1e-5)


@pytest.mark.parametrize(("anneal", "share"), [(True, 0.25), (False, 1)])
def test_annealing_scales_the_step(anneal, share):
    late, _ = descend(OptimizerSettings(anneal_learning_rate=anneal), GRADIENTS, budget_spent=0.75)
    np.testing.assert_allclose(late, share * descend(OptimizerSettings(), GRADIENTS)[0], rtol=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "values", [{}, {"rmsprop_momentum": 0.5}, {"optimizer": "adam"}, {"max_gradient_norm": 0.0}], ids=str
)
def test_a_gradient_that_is_not_finite_changes_nothing(bad, values):
    settings = OptimizerSettings(**values)
    after, _ = descend(settings, [[bad, 1], GRADIENTS[0], [1, bad], *GRADIENTS[1:]])
    np.testing.assert_array_equal(after, descend(settings, GRADIENTS)[0])
