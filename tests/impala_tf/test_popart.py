"""PopArt, against values worked by hand and on tasks whose true values are known."""

import io
import threading

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import impala_tf
from impala_tf.losses import VALUE_TARGETS, impala_loss
from impala_tf.pbt.turn import Turn, Worker
from impala_tf.popart import PopArtHead
from impala_tf.settings import LossSettings
from rl_core.ops.distributions import Categorical
from rl_core.storage.population import Member
from rl_core.trajectory import Transitions
from tests.harness import read_lines, small_run, small_settings, task
from tests.oracles import column
from tests.tasks import Constant

FEATURES = tf.ones((1, 1))


class Rich(Constant):
    def step(self, action):
        return np.ones(1, np.float32), 2000.0, True, False, {}


def head_with(kernel, bias):
    head = PopArtHead(len(bias), "orthogonal")
    head(FEATURES)
    head.linear.set_weights([np.float32([kernel]), np.float32(bias)])
    return head


def test_an_update_by_hand_leaves_the_value_unchanged():
    head = head_with([2], [0.5])
    head.update(
        tf.constant([[2.0], [6], [99], [np.nan]]), tf.constant([[True], [True], [False], [True]]), [0], 0.5
    )
    assert_allclose([head.mean[0], head.mean_square[0], head.scale[0]], [2, 10.5, 2.549510], 1e-6)
    assert_allclose([head.linear.kernel[0, 0], head.linear.bias[0]], [0.784465, -0.588348], 1e-6)
    assert_allclose(head(FEATURES), [[2.5]], 1e-6)


def test_each_task_takes_one_step_for_each_of_its_own_unrolls():
    head, targets = head_with([1, 2, 3], [4, 5, 6]), tf.constant([[10.0, 1000, 30, 7]])
    head.update(targets, tf.constant([[True, True, True, False]]), [0, 2, 0, 1], 0.1)
    # In turn, 10 and 30 give 3.9 and the reverse gives 3.7.
    assert_allclose(head.mean, [3.8, 0, 100])
    assert_allclose(head.mean_square, [0.81 + 0.19 * 500, 1, 0.9 + 1e5])
    assert_allclose(head(FEATURES), [[5, 7, 9]], 1e-5)


def test_the_scale_is_clipped():
    head = head_with([1, 1], [0, 0])
    for _ in range(60):
        head.update(tf.constant([[3.0, 1e9], [3, -1e9]]), tf.ones((2, 2), bool), [0, 1], 0.5)
    assert_allclose(head.scale, [1e-4, 1e6])


def test_the_loss_divides_the_advantage_and_the_error_but_not_the_entropy():
    policy, valid = Categorical(tf.zeros((1, 1, 2), tf.float64)), np.ones((1, 1), bool)
    transitions = Transitions(np.zeros((1, 1), np.int32), column([10]), column([0.5]), valid, ~valid)
    settings, values = LossSettings(value_cost=3, entropy_cost=0.25), tf.constant(column([4, 8]))
    loss, metrics = impala_loss(policy, policy, values, transitions, settings, scales=np.array([5.0]))
    assert_allclose(metrics[VALUE_TARGETS], [[14]])
    assert float(loss) == pytest.approx(2 * np.log(2) + 3 * 0.5 * 2**2 - 0.25 * np.log(2))


@pytest.mark.parametrize("replicas", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_two_tasks_learn_their_true_values_which_a_checkpoint_and_the_export_carry(tmp_path, replicas):
    values = {"synchronous": True, "optimizer": "adam", "optimizer_epsilon": 1e-8, "learning_rate": 0.03}
    values |= {"env": f"{task('Ending')},{__name__}:Rich", "total_frames": 1500, "replicas": replicas}
    output = io.StringIO()
    result = small_run(
        tmp_path, output=output, popart=True, popart_rate=0.02, normalise_rewards=True, **values
    )
    assert "Rewards: as they are" in output.getvalue()
    line = read_lines(tmp_path / "metrics.jsonl")[-1]
    assert line[f"popart_scale/{__name__}:Rich"] > 10 > 1 > line[f"popart_scale/{task('Ending')}"]

    network = impala_tf.load(tmp_path, env=task("Ending")).network
    assert_allclose(network.value_head.mean, result.network.value_head.mean.numpy())
    features = network.body.torsos[0](FEATURES)
    assert_allclose(network.value_head(features)[0], [2, 2000], 0.02)
    export = tf.saved_model.load(str(tmp_path / "export"))
    assert float(export.serve(FEATURES)["value"][0]) == pytest.approx(1001, rel=0.02)


def test_a_member_of_a_population_inherits_the_statistics(tmp_path):
    worker = Worker(small_settings(env=f"{__name__}:Rich", popart=True, popart_rate=0.002), threading.Event())
    values = {"learning_rate": 0.0, "entropy_cost": 0.0, "optimizer_epsilon": 0.1, "max_gradient_norm": 1.0}
    donor = worker.take(Turn(tmp_path, 0, Member(values), 300))
    means = [float(worker.learner.network.value_head.mean[0])]
    for number, inherits in [(1, None), (2, str(donor.checkpoint.relative_to(tmp_path)))]:
        worker.take(Turn(tmp_path, number, Member(values, inherits=inherits), 20))
        means.append(float(worker.learner.network.value_head.mean[0]))
    assert 5 * means[1] < means[0] < means[2]
