import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from acer_tf.retrace import retrace, traced_returns, value_targets
from tests import oracles
from tests.oracles import RLAX_CASES, column


@pytest.mark.parametrize("case", RLAX_CASES)
def test_matches_rlax(case):
    targets = retrace(
        *(column(case[name]) for name in ("q_taken", "values", "rewards", "discounts", "log_rhos"))
    )
    np.testing.assert_allclose(targets[:, 0], case["retrace_targets"], atol=1e-7)


def test_hand_worked_values():
    q_taken, values = column([0.7, 0.8, 2]), column([0.5, 1, 1.5, 2])
    arrays = (q_taken, values, column([1, 0, 2]), column([0.9] * 3))
    log_rhos = np.log(column([2, 0.5, 0.8]))
    q_ret = retrace(*arrays, log_rhos)
    np.testing.assert_allclose(q_ret[:, 0], [2.7307, 2.646, 3.8])
    np.testing.assert_allclose(traced_returns(*arrays, np.ones((3, 1)))[:, 0], [3.853, 2.97, 3.8])
    np.testing.assert_allclose(
        value_targets(q_ret, q_taken, values[:-1], log_rhos)[:, 0], [2.5307, 1.923, 2.94]
    )


@given(seed=st.integers(0, 10**6), length=st.integers(1, 8))
def test_recursion_equals_the_literal_sum(seed, length):
    values, rewards, discounts, log_rhos, valid = oracles.random_streams(seed, length, batch_size=3).values()
    q_taken = np.random.default_rng(seed + 1).normal(size=rewards.shape)
    expected = oracles.batched_returns(
        q_taken, values, rewards, discounts, np.minimum(1, np.exp(log_rhos)), valid
    )
    np.testing.assert_allclose(
        retrace(q_taken, values, rewards, discounts, log_rhos, valid), expected, atol=1e-9
    )


def test_no_gradient_flows_through_a_target():
    q_taken, values, log_rhos = variables = [tf.Variable(-tf.ones((rows, 2))) for rows in (3, 4, 3)]
    with tf.GradientTape() as tape:
        q_ret = retrace(q_taken, values, tf.ones((3, 2)), tf.ones((3, 2)), log_rhos)
        total = q_ret + value_targets(q_ret, q_taken, values[:-1], log_rhos)
    assert tape.gradient(total, variables) == [None] * 3
