import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from rnd_tf.gae import gae
from tests import oracles
from tests.oracles import RLAX_CASES, column


@pytest.mark.parametrize("case", RLAX_CASES)
def test_against_rlax(case):
    values, rewards, discounts = (column(case[name]) for name in ("values", "rewards", "discounts"))
    advantages = gae(values, rewards, discounts, case["lambda_"]).numpy()
    np.testing.assert_allclose(advantages, column(case["gae_advantages"]), atol=1e-7)
    np.testing.assert_allclose(advantages + values[:-1], column(case["lambda_returns"]), atol=1e-7)


@given(st.integers(0, 1000), st.integers(1, 9), st.floats(0, 1))
def test_against_the_literal_sum(seed, length, lambda_):
    streams = oracles.random_streams(seed, length, batch_size=3)
    del streams["log_rhos"]
    advantages = gae(**streams, lambda_=lambda_)
    for index in range(3):
        expected = oracles.gae(**{name: array[:, index] for name, array in streams.items()}, lambda_=lambda_)
        np.testing.assert_allclose(advantages[:, index], expected, atol=1e-9)


def test_no_gradient_flows_through_it():
    values = tf.Variable([[1.0], [2.0]])
    with tf.GradientTape() as tape:
        advantages = gae(values, [[1.0]], [[0.9]], 0.9)
    assert tape.gradient(advantages, values) is None
