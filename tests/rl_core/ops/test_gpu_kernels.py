"""Every op that training traces can run on a GPU, by the kernel registries of the installed TensorFlow."""

import functools

import pytest
import tensorflow as tf
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.framework import kernels

from launchers.algorithms import load_algorithm
from rl_core.acting.policy import ActingPolicy
from rl_core.acting.weights import weight_loader
from rl_core.ops.compiled import Compiled
from rl_core.ops.replicas import HOST
from rl_core.trajectory import select_environments
from rl_core.transport.records import RecordFormat
from tests.harness import small_network, task

# These are replaced by other ops before anything is placed.
LOWERED = {"Placeholder", "If", "StatelessIf", "While", "StatelessWhile"}


@functools.cache
def kernels_of(op):
    tf.function(tf.negative, jit_compile=True)(tf.constant(1.0))  # XLA registers its kernels at first use.
    return kernels.get_registered_kernels_for_op(op).kernel


def suits(kernel, node):
    for constraint in kernel.constraint:
        given, allowed = node.attr[constraint.name], set(constraint.allowed_values.list.type)
        if allowed and not {given.type, *given.list.type} - {0} <= allowed:
            return False
    return True


def ops_without_kernels(traced, *device_types):
    """Lists the ops that no kernel suits. Those that the code pins to the host need none."""
    graph = traced.graph.as_graph_def()
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return {
        f"{node.op} at {node.name}"
        for node in nodes
        if node.op not in LOWERED
        and not node.device.endswith(HOST[1:])
        and not any(k.device_type in device_types and suits(k, node) for k in kernels_of(node.op))
    }


def functions_in(module):
    """Yields each compiled function of a learner and of its parts."""
    for part in (module, *module.submodules):
        # The torso's own XLA function holds the same ops as the step, and only several GPUs use it.
        yield from (
            f
            for name, f in vars(part).items()
            if isinstance(f, Function | Compiled) and name != "_xla_features"
        )


def test_the_check_finds_an_op_that_lacks_a_kernel():
    text = tf.function(tf.strings.length).get_concrete_function(tf.TensorSpec([], tf.string))
    wrong_type = tf.function(lambda x: tf.unstack(x)).get_concrete_function(tf.TensorSpec([2], tf.qint8))
    assert ops_without_kernels(text, "GPU", "DEFAULT") and ops_without_kernels(text, "XLA_GPU_JIT")
    assert "Unpack at unstack" in ops_without_kernels(wrong_type, "GPU", "DEFAULT")


CASES = [
    ("impala", {"env": "pong", "network": "tiny", "normalise_observations": "running", "optimizer": "adam"}),
    ("impala", {"env": "pong", "network": "tiny", "halve_frames": True, "optimizer": "muon"}),
    ("impala", {"env": "pong", "network": "pooled", "mixed_precision": "float16"}),
    ("impala", {"env": "pong", "network": "shallow", "xla": False, "rmsprop_momentum": 0.5}),
    ("impala", {"env": task("Colour"), "network": "deep", "recurrent": True, "mixed_precision": "float16"}),
    ("impala", {"env": task("Continuous"), "recurrent": True, "mixed_precision": "bfloat16"}),
    ("acer", {"env": task("Colour"), "network": "nature", "mixed_precision": "bfloat16"}),
    ("acer", {"env": task("Continuous"), "normalise_observations": "running"}),
    ("rnd", {"env": task("Colour"), "recurrent": True}),
    ("rnd", {"env": task("Offset")}),
]


@pytest.mark.parametrize(("algorithm", "values"), CASES, ids=str)
def test_every_traced_op_has_a_gpu_kernel(algorithm, values):
    settings, network = small_network(algorithm, **{"xla": True} | values)
    learner = load_algorithm(algorithm).make_learner(network, settings)
    blank = RecordFormat(network.spec, network.body.state_size, settings.acting.unroll_length).blank()
    steps, step = [], learner.compiled_step
    learner.compiled_step = lambda *given: (
        steps.append(step.get_concrete_function(*given)) or {}
    )  # No compiling.
    learner.update(select_environments(blank, [0] * 4), 0.0)

    plain = [ActingPolicy(network, 4, seed=0)._choose._concrete, weight_loader(network)._concrete, steps[0]]
    for function in functions_in(learner):
        assert function.experimental_get_tracing_count(), f"{function.__name__} was never traced."
        plain += function._list_all_concrete_functions()
    assert len(plain) == {"impala": 3, "acer": 4, "rnd": 9}[algorithm]
    for traced in plain:
        assert not ops_without_kernels(traced, "GPU", "DEFAULT")
    assert not (settings.model.xla and ops_without_kernels(steps[0], "XLA_GPU_JIT"))
