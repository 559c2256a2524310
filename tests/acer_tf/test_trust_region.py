import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from acer_tf.trust_region import categorical_kl_gradient, gaussian_kl_gradient, project
from rl_core.ops.distributions import Categorical, Gaussian
from tests import oracles


def test_hand_worked_projection():
    policy, average = (Categorical(tf.math.log(p)) for p in ([0.5, 0.3, 0.2], [0.3, 0.3, 0.4]))
    k = categorical_kl_gradient(average, policy)
    np.testing.assert_allclose(k, [-0.6, -1, -2], rtol=1e-6)
    np.testing.assert_allclose(
        project(tf.constant([0.0, 0, -5]), k, 1.0), [1.00746, 1.67910, -1.64179], atol=1e-5
    )
    # A step towards the average policy is left alone.
    np.testing.assert_array_equal(project(tf.constant([0.0, 0, 5]), k, 1.0), [0, 0, 5])


@given(seed=st.integers(0, 10**6), delta=st.floats(0, 2))
def test_each_state_matches_a_general_solver(seed, delta):
    g, logits, average_logits = np.random.default_rng(seed).normal(size=(3, 6, 4))
    k = categorical_kl_gradient(Categorical(average_logits), Categorical(logits))
    exact_k = -oracles.softmax(average_logits) / oracles.softmax(logits)
    expected = [oracles.nearest_allowed(*state, delta) for state in zip(3 * g, exact_k, strict=True)]
    np.testing.assert_allclose(project(3 * g, k, delta), expected, atol=1e-5)


def test_the_gaussian_k_is_the_gradient_of_the_divergence():
    mean, average_mean, stddev = tf.Variable([0.3, -1.0]), tf.constant([0.5, 1.0]), tf.constant([0.2, 0.7])
    with tf.GradientTape() as tape:
        divergence = tf.reduce_sum(tf.square(average_mean - mean) / (2 * stddev**2))
    policy, average = (Gaussian(tf.concat([m, tf.math.log(stddev)], 0)) for m in (mean, average_mean))
    np.testing.assert_allclose(
        gaussian_kl_gradient(average, policy), tape.gradient(divergence, mean), rtol=1e-5
    )


def test_a_zero_k_and_a_vanished_probability_stay_finite():
    g = tf.constant([1.0, -2.0])
    np.testing.assert_array_equal(project(g, tf.zeros(2), 0.0), g)
    k = categorical_kl_gradient(Categorical(tf.zeros(2)), Categorical(tf.constant([0.0, -200.0])))
    np.testing.assert_allclose(project(g, k, 1.0), [1, 0], atol=1e-5)
