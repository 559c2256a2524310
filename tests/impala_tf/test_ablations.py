import io
import threading

import numpy as np
import pytest
import tensorflow as tf

from impala_tf.corrections import corrected_targets
from impala_tf.losses import impala_loss
from impala_tf.settings import LossSettings
from rl_core.acting.weights import WeightStore
from rl_core.errors import InputError
from rl_core.ops.distributions import Categorical
from rl_core.ops.rewards import learning_transitions
from rl_core.settings.training import RewardSettings
from rl_core.trajectory import Step, Transitions, Unroll
from tests.harness import read_lines, small_network, small_run, small_settings, task
from tests.oracles import column

UNCORRECTED = [4.078, 3.42, 3.8]


@pytest.mark.parametrize(
    ("correction", "targets", "advantages"),
    [
        ("vtrace", [2.8027, 2.003, 3.34], [2.3027, 1.003, 1.84]),
        ("one_step", UNCORRECTED, [3.578, 1.21, 1.84]),
        ("epsilon", UNCORRECTED, [3.578, 2.42, 2.3]),
        ("none", UNCORRECTED, [3.578, 2.42, 2.3]),
    ],
)
def test_the_four_corrections_on_a_worked_example(correction, targets, advantages):
    transitions = Transitions(None, column([1, 0, 2]), column([0.9] * 3), column([1] * 3), None)
    log_rhos, settings = tf.math.log(column([2, 0.5, 0.8])), LossSettings(correction=correction)
    result = corrected_targets(column([0.5, 1, 1.5, 2]), log_rhos, transitions, settings)
    np.testing.assert_allclose(result, [column(targets), column(advantages)])


@pytest.mark.parametrize(("correction", "share"), [("none", 1), ("epsilon", 0.75)])
def test_epsilon_damps_the_gradient_of_an_unlikely_action(correction, share):
    # ∇log(π + ε) = π / (π + ε) · ∇log π, and here π = 3ε and the advantage is 2.
    logits = tf.Variable(np.log([[[3e-6, 1 - 3e-6]]]))
    transitions = Transitions([[0]], column([2]), column([0]), column([1]), None)
    settings = LossSettings(correction=correction, entropy_cost=0.0)
    with tf.GradientTape() as tape:
        behaviour = Categorical(tf.zeros_like(logits))
        loss, _ = impala_loss(Categorical(logits), behaviour, column([0, 0]), transitions, settings)
    np.testing.assert_allclose(tape.gradient(loss, logits)[0, 0], [-2 * share, 2 * share], rtol=1e-5)


@pytest.mark.parametrize(
    ("clipping", "expected"),
    [
        ("unit", [1, -1, 1, -1, 0]),
        ("asymmetric", [0.9869, -0.2961, 5, -1.5, 0]),
        ("none", [1, -1, 99, -99, 0]),
    ],
)
def test_reward_clippings(clipping, expected):
    ones = np.ones(6, np.float32)
    unroll = Unroll(Step(ones, ones, ones, np.float32([7, 1, -1, 99, -99, 0]), ones), *[None] * 8)
    rewards = learning_transitions(unroll, RewardSettings(reward_clipping=clipping, reward_scale=2.0)).rewards
    np.testing.assert_allclose(rewards / 2, expected, atol=1e-4)


def test_actors_get_the_weights_of_so_many_updates_ago():
    _, network = small_network(env=task("Vector"))
    board, seen = WeightStore(network, version=10, lag=2), []
    for version in range(11, 16):
        network.variables[0].assign(tf.fill(network.variables[0].shape, float(version)))
        board.publish(version)
        update, weights = board.after(version - 1)
        seen.append((update, weights.version, float(weights.tensors[0][0, 0])))
    assert [row[:2] for row in seen[:2]] == [(11, 10), (12, 10)] and board.after(15) is None
    assert seen[2:] == [(13, 11, 11), (14, 12, 12), (15, 13, 13)]


@pytest.mark.parametrize("synchronous", [True, False])
def test_a_run_has_the_lag_that_it_asks_for(tmp_path, synchronous):
    values = {"policy_lag": 6, "log_seconds": 0.0, "learning_rate": 0.05, "total_frames": 400}
    small_run(tmp_path, env=task("Vector"), synchronous=synchronous, **values)
    lines = read_lines(tmp_path / "metrics.jsonl")
    lags = [line["policy_lag"] for line in lines]
    if synchronous:
        assert lags == [min(update, 6) for update in range(len(lags))]
    assert lags[10:] and all(6 <= lag <= 9 for lag in lags[10:])
    assert lines[0]["importance_weight_max"] == pytest.approx(1, abs=1e-5)
    assert lines[10]["importance_weight_max"] > 1.01
    with pytest.raises(InputError, match="Leave out --policy_lag"):
        small_settings("rnd", policy_lag=1)


@pytest.mark.parametrize(("lag", "is_warned_of"), [(1, False), (2, True)])
def test_a_lag_that_is_a_large_part_of_the_run_is_warned_of(tmp_path, lag, is_warned_of):
    output, stop = io.StringIO(), threading.Event()
    stop.set()
    small_run(tmp_path, stop=stop, output=output, env=task("Vector"), policy_lag=lag)
    assert ("is a large part of the run's 10 updates" in output.getvalue()) == is_warned_of
