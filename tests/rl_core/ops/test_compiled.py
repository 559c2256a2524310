import numpy as np
import pytest
import tensorflow as tf

from launchers.algorithms import load_algorithm
from rl_core.ops import compiled
from rl_core.ops.compiled import Compiled, DirectCall
from tests.harness import make_actor, small_network, task


@pytest.mark.parametrize("serial", [False, True])
def test_a_direct_call_reads_and_writes_variables_as_tf_function_does(serial):
    total = tf.Variable([1.0, 2.0])
    call = DirectCall(lambda x: [total.assign_add(x) * 2, -x], tf.TensorSpec([2]), serial=serial)
    call(tf.constant([1.0, 1.0]))
    assert [output.numpy().tolist() for output in call(np.float32([3, 4]))] == [[10, 14], [-3, -4]]


def test_each_shape_type_and_layout_of_the_arguments_has_a_trace_of_its_own():
    def describe(nest, other):
        return {name: tf.size(x) * x.dtype.size for name, x in nest.items()}, other, None

    function, two, one = Compiled(describe), np.zeros(2, np.float32), tf.constant(1)
    for _ in range(2):
        assert function({"b": two, "a": two[:1]}, None) == ({"b": 8, "a": 4}, None, None)
        assert function({"b": two, "a": two[:1]}, one) == ({"b": 8, "a": 4}, 1, None)
        assert function({"c": two, "a": two[:1]}, None) == ({"c": 8, "a": 4}, None, None)
        assert function({"b": two[:1], "a": two}, None) == ({"b": 4, "a": 8}, None, None)
        assert function({"b": two.astype(np.int8), "a": two[:1]}, None) == ({"b": 2, "a": 4}, None, None)
    assert function.experimental_get_tracing_count() == 5


def test_python_values_keywords_and_calls_within_a_graph_go_through_tf_function():
    function, x = Compiled(lambda x, factor=2: x * factor, serial=True), tf.constant(3)
    assert [function(x), function(x, 5), function(x, factor=x), tf.function(function)(x)] == [6, 15, 9, 6]


def test_only_a_graph_on_one_cpu_device_runs_serially(monkeypatch):
    executors, execute = [], compiled.execute.execute

    def spy(name, count, inputs, options, *others):
        executors.append(options[1])
        return execute(name, count, inputs, options, *others)

    with tf.device("/CPU:1"):
        elsewhere = tf.Variable(2.0)
    here = tf.Variable(2.0)
    calls = [
        DirectCall(lambda: [here + 1], serial=True),
        DirectCall(lambda: [elsewhere + 1], serial=True),
        DirectCall(lambda: [here + 1]),
    ]
    monkeypatch.setattr(compiled.execute, "execute", spy)
    assert [call()[0].numpy() for call in calls] == [3, 3, 3]
    assert executors == ["SINGLE_THREADED_EXECUTOR", "", ""]


@pytest.mark.parametrize(
    ("algorithm", "values"),
    [
        ("impala", {"env": task("Vector"), "recurrent": True, "normalise_rewards": True}),
        ("acer", {"env": task("Continuous"), "normalise_observations": "running"}),
        ("rnd", {"env": task("Vector"), "bonus": "none"}),
    ],
    ids=str,
)
def test_an_update_gives_what_tf_function_gives(algorithm, values, monkeypatch):
    def metrics_and_weights():
        settings, network = small_network(algorithm, **values)
        actor, learner = (
            make_actor(settings, network),
            load_algorithm(algorithm).make_learner(network, settings),
        )
        metrics = [learner.update(actor.unroll(5), spent) for spent in (0.1, 0.2)][-1]
        weights = np.concatenate([w.ravel() for w in network.get_weights()])
        return {name: float(x) for name, x in metrics.items()}, weights.tolist()

    serial_metrics, serial_weights = metrics_and_weights()
    monkeypatch.setattr(compiled, "_SERIAL_EXECUTOR", "")
    direct = metrics_and_weights()
    monkeypatch.setattr(Compiled, "__call__", lambda self, *arguments: self.function(*arguments))
    metrics, weights = metrics_and_weights()
    assert direct == (metrics, weights)
    # On some CPUs, the serial executor rounds a bias's gradient differently.
    assert serial_metrics == pytest.approx(metrics, rel=1e-6)
    np.testing.assert_allclose(serial_weights, weights, rtol=2e-7, atol=1e-9)
