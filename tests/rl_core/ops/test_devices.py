"""The GPU path, on two logical CPU devices."""

import contextlib
import io
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.config import is_op_determinism_enabled

import impala_tf
from launchers.algorithms import load_algorithm
from rl_core.acting.policy import ActingPolicy
from rl_core.cluster.pool import open_pool
from rl_core.cluster.workload import Workload
from rl_core.errors import InputError, RunError
from rl_core.evaluation.policy import load_export
from rl_core.ops import devices
from rl_core.system import machine
from rl_core.system.console import Console
from rl_core.training import loop
from rl_core.training.resolve import resolve
from tests.harness import make_actor, read_lines, same_weights, small_network, small_run, small_settings, task

# Five environments share out unevenly. RMSProp with no clipping keeps a step in proportion to its gradient.
STEP = {"envs_per_actor": 5, "batch_size": 5, "optimizer": "rmsprop", "max_gradient_norm": 0.0}
STEP |= {"learning_rate": 0.01, "env": task("Vector"), "unroll_length": 6}
IMAGES = {"env": task("Colour"), "network": "shallow"}


def update(algorithm, shared, **own):
    """The change in the weights over two updates, the metrics of the second, and the learner."""
    plain = small_network(algorithm, **STEP | shared)
    unrolls = [make_actor(*plain, seed).unroll(6) for seed in (1, 2)]
    settings, network = small_network(algorithm, **STEP | shared | own)
    network.set_weights(plain[1].get_weights())
    learner = load_algorithm(algorithm).make_learner(network, settings)
    metrics = [learner.update(unroll, 0.3) for unroll in unrolls][-1]
    pairs = zip(network.trainable_variables, plain[1].trainable_variables, strict=True)
    change = np.concatenate([np.ravel(after.numpy() - before.numpy()) for after, before in pairs])
    return change, {name: float(value) for name, value in metrics.items()}, learner


def miss(change, reference):
    return np.linalg.norm(change - reference) / np.linalg.norm(reference)


def are_in_step(learner):
    copies = [variable.values for variable in learner.network.variables + learner.optimizer.mean_squares]
    return all(np.array_equal(first, second) for first, second in copies)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "values"),
    [
        ("impala", {"recurrent": True, "normalise_observations": "running"}),
        ("impala", {"loss_reduction": "mean", "normalise_advantages": True, "replayed_unrolls": 2}),
        ("impala", {"optimizer": "muon", "mlp_sizes": (16, 16)}),
        ("acer", {"trust_region_delta": 0.01, "average_decay": 0.5}),
        ("rnd", {"normalise_advantages": True, "epochs": 2, "env": task("Continuous")}),
    ],
    ids=str,
)
def test_two_devices_make_the_update_that_one_does(algorithm, values):
    one, metrics, _ = update(algorithm, values)
    two, shared_figures, learner = update(algorithm, values, replicas=2)
    assert miss(two, one) < 1e-3 and shared_figures == pytest.approx(metrics, rel=1e-3, abs=1e-5)
    assert [name[-5:] for name in devices.devices_of(learner.network)] == ["CPU:0", "CPU:1"]
    assert are_in_step(learner)


def test_continuous_acer_keeps_its_replicas_in_step_though_they_draw_apart():
    change, _, learner = update("acer", {"env": task("Continuous")}, replicas=2)
    assert np.abs(change).max() > 0 and are_in_step(learner)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "values", "replicas"),
    [("impala", {"recurrent": True}, 1), ("acer", {}, 1), ("rnd", {"epochs": 1}, 1), ("impala", IMAGES, 2)],
    ids=str,
)
def test_xla_makes_the_plain_update(algorithm, values, replicas):
    plain = update(algorithm, values)[0]
    compiled, _, learner = update(algorithm, values, xla=True, replicas=replicas)
    assert miss(compiled, plain) < 1e-3
    traced = learner.compiled_step._list_all_concrete_functions()[0]
    assert "_XlaMustCompile" in str(traced.function_def) + str(traced.graph.as_graph_def())


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "tolerance"), [("bfloat16", 0.15), ("float16", 0.05)])
def test_mixed_precision_makes_nearly_the_plain_update(precision, tolerance):
    values = IMAGES | {"loss_reduction": "mean", "learning_rate": 0.001}
    plain = update("impala", values)[0]
    mixed, _, learner = update("impala", values, mixed_precision=precision, replicas=2)
    assert 0 < miss(mixed, plain) < tolerance
    assert learner.network.body.torsos[0].layers[0].compute_dtype == precision
    assert {variable.dtype for variable in learner.network.trainable_variables} == {tf.float32}


def test_a_float16_overflow_skips_its_step_and_lowers_the_scale():
    values = {"reward_clipping": "none", "reward_scale": 1e3}
    change, metrics, learner = update("impala", values, mixed_precision="float16")
    assert not change.any() and metrics["overflow_share"] == 1 and metrics["gradient_norm"] == 0
    assert learner.optimizer.loss_scale.factor == 2.0**13


def test_a_run_on_two_devices_prefetches_resumes_on_one_and_exports_float32(tmp_path, monkeypatch):
    seen, act = set(), ActingPolicy.act

    def spy(policy, *arguments):
        seen.add(devices.devices_of(policy._network)[0][-5:])
        return act(policy, *arguments)

    monkeypatch.setattr(ActingPolicy, "act", spy)
    output, values = io.StringIO(), {"env": task("Vector"), "num_actors": 2, "replayed_unrolls": 2}
    gpu_path = {"replicas": 2, "prefetch_batches": 2, "mixed_precision": "bfloat16"}
    first = small_run(tmp_path, **values, **gpu_path, output=output, total_frames=2000)
    assert "Device: the CPU, as 2 logical devices, in bfloat16" in output.getvalue()
    assert seen == {"CPU:0", "CPU:1"}  # Each actor's batches go to one of the learner's devices.
    loaded = impala_tf.load(tmp_path)
    assert same_weights(loaded.network.get_weights(), first.network.get_weights())
    observation = [[0.1, 0.2, 0.3, 0.4]]
    exported = load_export(tmp_path / "export").respond(observation)["logits"]
    np.testing.assert_allclose(exported, loaded.respond(observation)["logits"], rtol=1e-5)
    assert small_run(tmp_path, **values, total_frames=2100).finished
    assert read_lines(tmp_path / "metrics.jsonl")[-1]["frames"] >= 2100


def test_defaults_follow_the_device():
    spec, settings = small_network(env="pong")[1].spec, small_settings(num_actors=None, envs_per_actor=None)
    on_cpu, on_gpu = (resolve(settings, spec, cpus=64, gpus=gpus) for gpus in (0, 1))
    assert (on_cpu.model.xla, on_cpu.acting.prefetch_batches, on_cpu.acting.envs_per_actor) == (False, 0, 8)
    assert (on_gpu.model.xla, on_gpu.acting.prefetch_batches, on_gpu.acting.envs_per_actor) == (True, 2, 32)


def test_a_gpu_that_is_absent_or_unusable_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(devices.ctypes.util, "find_library", lambda name: None)
    monkeypatch.setattr(devices.importlib.util, "find_spec", lambda name: None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(InputError, match="--device=gpu, but this machine has none"):
        small_network(env=task("Vector"), device="gpu")
    (tmp_path / "nvidia0").touch()
    settings, network = small_network(env=task("Vector"))
    warning = list(devices.describe_devices(network, settings))[1]
    assert (
        "pip install 'tensorflow[and-cuda]" in warning and ".".join(tf.__version__.split(".")[:2]) in warning
    )
    monkeypatch.setattr(machine, "_are_gpus_withheld", True)  # As in a sweep's worker.
    assert list(devices.describe_devices(network, settings)) == ["Device: the CPU"]
    monkeypatch.setattr(machine, "_are_gpus_withheld", False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES= hides it"):
        small_network(env=task("Vector"), device="gpu")
    with pytest.raises(InputError, match="too few for 2 devices"):
        small_network(env=task("Vector"), replicas=2, batch_size=1)


@pytest.mark.parametrize(
    ("synchronous", "network", "xla", "repeats"),
    [
        (True, "nature", True, True),
        (True, "deep", False, True),
        (False, "deep", True, False),
        (True, "pooled", False, True),
    ],
)
def test_xla_gives_way_where_it_would_keep_a_run_from_repeating(synchronous, network, xla, repeats):
    spec = small_network(**IMAGES)[1].spec
    settings = resolve(small_settings(synchronous=synchronous, network=network), spec, cpus=8, gpus=1)
    assert (settings.model.xla, settings.can_repeat_on_gpu) == (xla, repeats)


def test_ops_are_deterministic_while_a_gpu_learns_and_the_export_still_draws(tmp_path, monkeypatch):
    seen, act = set(), ActingPolicy.act
    monkeypatch.setattr(loop, "is_on_gpu", lambda network: True)
    monkeypatch.setattr(ActingPolicy, "act", lambda *all: seen.add(is_op_determinism_enabled()) or act(*all))
    small_run(tmp_path, env=task("Vector"), synchronous=True)
    assert seen == {True} and not is_op_determinism_enabled()
    assert len(set(load_export(tmp_path / "export").respond(np.zeros((200, 4)))["action"].tolist())) == 3


@pytest.mark.parametrize("is_on_gpu", [False, True])
def test_a_slow_first_compilation_is_awaited_on_a_gpu_and_never_blamed_on_the_environment(
    tmp_path, monkeypatch, is_on_gpu
):
    pauses, act = iter([3.0]), ActingPolicy.act
    monkeypatch.setattr(loop, "is_on_gpu", lambda network: is_on_gpu)
    monkeypatch.setattr(ActingPolicy, "act", lambda *all: time.sleep(next(pauses, 0)) or act(*all))
    refused = pytest.raises(RunError, match="the actors' network is slow to compile")
    with contextlib.nullcontext() if is_on_gpu else refused:
        assert small_run(tmp_path, env=task("Vector"), stall_seconds=1.0, total_frames=20).finished


def test_one_of_several_gpus_is_the_default(monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind] * 5)
    chosen = [devices.choose_devices(small_settings(replicas=count).run) for count in (None, 4)]
    assert chosen == [("GPU", 1), ("GPU", 4)]


def test_importing_the_package_turns_on_memory_growth_and_turns_off_tf32():
    names = ["TF_FORCE_GPU_ALLOW_GROWTH", "NVIDIA_TF32_OVERRIDE"]
    program = f"import os, rl_core; print(*map(os.environ.get, {names}))"
    others = {name: value for name, value in os.environ.items() if name not in names}
    for own, expected in [({}, "true 0\n"), ({names[1]: "1"}, "true 1\n")]:
        assert (
            subprocess.check_output([sys.executable, "-c", program], env=others | own, text=True) == expected
        )
    assert not tf.config.experimental.tensor_float_32_execution_enabled()


def test_a_sweep_of_small_networks_says_that_it_leaves_the_gpu_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    output = io.StringIO()
    workload = Workload(jobs=2, is_convolutional=False, device=None, workers=None, reuses_processes=False)
    open_pool(small_settings().placement, workload, tmp_path, Console(output)).close()
    assert "they learn on the CPU. Pass --device=gpu" in output.getvalue()
