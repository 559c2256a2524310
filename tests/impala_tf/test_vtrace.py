import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from impala_tf.vtrace import vtrace
from tests import oracles
from tests.oracles import RLAX_CASES, column


@given(
    seed=st.integers(0, 10**6),
    length=st.integers(1, 8),
    rho_bar=st.floats(0.5, 4),
    c_bar=st.floats(0, 2),
    lambda_=st.floats(0, 1),
)
def test_recursion_equals_the_literal_sum(seed, length, rho_bar, c_bar, lambda_):
    streams = oracles.random_streams(seed, length, batch_size=3)
    thresholds = {"rho_bar": rho_bar, "c_bar": c_bar, "lambda_": lambda_}
    result = vtrace(**streams, **thresholds)
    for b in range(3):
        targets, advantages = oracles.vtrace(**{k: v[:, b] for k, v in streams.items()}, **thresholds)
        np.testing.assert_allclose(result.targets[:, b], targets, atol=1e-9)
        np.testing.assert_allclose(result.advantages[:, b], advantages, atol=1e-9)


@pytest.mark.parametrize("case", RLAX_CASES)
def test_matches_rlax(case):
    arrays = [column(case[name]) for name in ("values", "rewards", "discounts", "log_rhos")]
    result = vtrace(*arrays, rho_bar=case["rho_bar"], lambda_=case["lambda_"])
    np.testing.assert_allclose(result.targets[:, 0], case["vtrace_targets"], atol=1e-7)
    if case["lambda_"] == 1:  # The data has advantages for these cases only.
        np.testing.assert_allclose(result.advantages[:, 0], case["vtrace_advantages"], atol=1e-7)


@pytest.mark.parametrize(
    ("discounts", "targets", "advantages"),
    [
        ([0.9, 0.9, 0.9], [2.8027, 2.003, 3.34], [2.3027, 1.003, 1.84]),
        ([0.9, 0.0, 0.9], [1.45, 0.5, 3.34], [0.95, -0.5, 1.84]),
    ],
)
def test_hand_worked_values(discounts, targets, advantages):
    result = vtrace(
        column([0.5, 1, 1.5, 2]), column([1, 0, 2]), column(discounts), np.log(column([2, 0.5, 0.8]))
    )
    np.testing.assert_allclose(result.targets[:, 0], targets)
    np.testing.assert_allclose(result.advantages[:, 0], advantages)


def test_a_time_limit_bootstraps_from_the_final_observation_and_not_the_next_episode():
    result = vtrace(
        values=[[0.0], [10.0], [500.0], [700.0]],
        rewards=[[1.0], [0.0], [3.0]],
        discounts=[[0.5]] * 3,
        log_rhos=[[0.0]] * 3,
        valid=[[1], [0], [1]],
    )
    np.testing.assert_allclose(result.targets[:, 0], [1 + 0.5 * 10, 10, 3 + 0.5 * 700])
    np.testing.assert_allclose(result.advantages[:, 0], [6, 0, 353 - 500])


def test_no_gradient_flows_through_the_result():
    values, log_rhos = tf.Variable(tf.ones((4, 2))), tf.Variable(-tf.ones((3, 2)))
    with tf.GradientTape() as tape:
        total = sum(vtrace(values, tf.ones((3, 2)), tf.ones((3, 2)), log_rhos))
    assert tape.gradient(total, [values, log_rhos]) == [None, None]


@pytest.mark.parametrize("values_shape", [(3, 2), (4, 2, 1)])
def test_shapes_that_would_broadcast_are_refused(values_shape):
    with pytest.raises(ValueError, match="rewards has shape"):
        vtrace(np.zeros(values_shape), *[np.zeros((3, 2))] * 3)
