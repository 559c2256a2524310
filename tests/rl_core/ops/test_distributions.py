import numpy as np
import tensorflow as tf
from scipy import stats

from rl_core.ops.distributions import Categorical, Gaussian

SEED = tf.constant([1, 2])


def test_categorical():
    probabilities = [0.1, 0.6, 0.3]
    policy = Categorical(tf.tile(tf.math.log([probabilities]) + 5, [20_000, 1]))
    np.testing.assert_allclose(policy.log_prob(tf.fill([20_000], 2)), np.log(0.3), rtol=1e-5)
    np.testing.assert_allclose(policy.entropy(), stats.entropy(probabilities), rtol=1e-5)
    np.testing.assert_allclose(np.bincount(policy.sample(SEED)) / 20_000, probabilities, atol=0.01)
    assert policy.mode()[0] == 1


def test_a_sample_is_in_range_even_from_broken_logits():
    assert 0 <= Categorical(tf.fill([1, 3], np.nan)).sample(SEED)[0] < 3


def test_gaussian():
    mean, stddev = [1.0, -2.0], [0.5, 3.0]
    policy = Gaussian(tf.constant([[*mean, *np.log(stddev)]] * 20_000, tf.float32))
    reference = stats.multivariate_normal(mean, np.square(stddev))
    np.testing.assert_allclose(
        policy.log_prob(tf.constant([0.2, 4.0])), reference.logpdf([0.2, 4]), rtol=1e-5
    )
    np.testing.assert_allclose(policy.entropy(), reference.entropy(), rtol=1e-5)
    samples = policy.sample(SEED)
    np.testing.assert_allclose(np.mean(samples, axis=0), mean, atol=0.06)
    np.testing.assert_allclose(np.std(samples, axis=0), stddev, rtol=0.03)
