"""A3C's workers, which share weights but not gradients."""

import time

import numpy as np
import pytest
import tensorflow as tf

import impala_tf
from impala_tf.agent import make_network
from impala_tf.learner import ImpalaLearner
from rl_core import Callback, InputError
from tests.harness import (
    first_output,
    make_actor,
    read_lines,
    same_weights,
    small_network,
    small_run,
    small_settings,
    task,
)

# With so large an ε, RMSProp is plain descent at a rate of 0.1.
DESCENT = {"learning_rate": 1e5, "optimizer_epsilon": 1e12, "anneal_learning_rate": False}


class HalfSquare(ImpalaLearner):
    def loss(self, unroll, budget_spent=0.0):
        return 0.5 * tf.reduce_sum(tf.square(tf.convert_to_tensor(self.network.value_head.bias))), {}


def test_two_workers_that_copy_first_apply_the_same_gradient_and_none_steps_after_the_stop():
    settings, network = small_network(env=task("Vector"), a3c=True, **DESCENT)
    learner, unroll = HalfSquare(network, settings), make_actor(settings, network).unroll(5)
    bias, workers = network.value_head.bias, learner.workers
    pair = [workers.add(make_network(network.spec, settings)) for _ in range(2)]
    assert learner.network is network
    workers.start(0.0)

    bias.assign([1.0])
    for worker in pair:
        worker.pull()
    for worker in pair:
        worker.push(unroll)
    assert float(bias[0]) == pytest.approx(0.8) and workers.metrics()["gradient_lag"] == 0.5

    bias.assign([1.0])
    for worker in pair:
        worker.pull()
        worker.push(unroll)
    assert float(bias[0]) == pytest.approx(0.81) and workers.metrics()["gradient_lag"] == 0

    workers.stop()
    pair[0].push(unroll)
    assert float(bias[0]) == pytest.approx(0.81)


def test_a_run_learns_a_true_value_with_a_step_for_each_unroll_and_ends_on_its_checkpoint(tmp_path):
    values = {"num_actors": 3, "envs_per_actor": 1, "optimizer": "adam", "learning_rate": 0.02}
    values |= {"env": task("TimeLimited"), "discount": 0.5, "reward_clipping": "none", "total_frames": 1500}
    result = small_run(tmp_path, a3c=True, **values)
    value = first_output(result.network, small_settings(env=task("TimeLimited"))).value
    assert float(value[0]) == pytest.approx(4, rel=0.02)
    assert same_weights(impala_tf.load(tmp_path).network.get_weights(), result.network.get_weights())
    line = read_lines(tmp_path / "metrics.jsonl")[-1]
    assert line["gradient_lag"] > 0 and np.isclose(line["importance_weight_max"], 1, atol=1e-4)
    assert small_run(tmp_path, a3c=True, **values | {"total_frames": 1600}).finished


def test_a_run_that_reaches_its_goal_ends_on_the_weights_that_were_evaluated(tmp_path):
    class Watcher(Callback):
        def on_evaluation(self, run, result):
            self.weights = run.network.get_weights()
            time.sleep(0.3)  # Workers that were not held back would step meanwhile.

    values = {"num_actors": 3, "envs_per_actor": 1, "env": task("Vector"), "total_frames": 10_000}
    watcher, values = Watcher(), values | {"evaluate_every": 100, "stop_at_return": -1e9}
    result = small_run(tmp_path, a3c=True, hooks=[watcher], **values)
    assert same_weights(watcher.weights, result.network.get_weights())


def test_workers_start_at_the_budget_that_is_spent_and_with_no_earlier_results():
    settings, network = small_network(env=task("Vector"), a3c=True)
    workers = ImpalaLearner(network, settings).workers
    workers.results.append({"loss": np.nan})
    workers.start(0.95)
    assert (workers.budget_spent, workers.metrics()) == (0.95, {})


@pytest.mark.parametrize(
    "values", [{"synchronous": True}, {"replayed_unrolls": 2}, {"role": "learner"}], ids=str
)
def test_what_a_worker_cannot_do_is_refused(values):
    with pytest.raises(InputError, match=f"cannot take --{next(iter(values))}"):
        small_settings(a3c=True, **values)
