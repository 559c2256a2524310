"""Faults within one process."""

import itertools
import json
import shutil
import subprocess
import threading

import numpy as np
import pytest
import tensorflow as tf

import impala_tf
from rl_core.environments.factory import make_environments
from rl_core.errors import DivergedError, InputError, RunError, explain
from rl_core.ops.optimizer import Optimizer
from rl_core.settings.training import OptimizerSettings
from rl_core.system import watchdog
from tests.harness import read_lines, small_run, small_settings, task
from tests.processes import wait_until

VECTOR = task("Vector")


def newest_checkpoint(folder):
    return max(folder.glob("checkpoints/update-*"))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", "failed with ValueError: the gearbox broke"),
        ("exit", "failed with SystemExit: 0"),
        ("nan", "observation that is NaN"),
        ("shape", r"observation of shape \(\), but its space has \(1,\)"),
        ("reward", "reward that is NaN or infinite"),
        ("rewards", "reward that is not one number"),
    ],
)
def test_a_fault_in_an_environment_is_named(fault, message):
    environments = make_environments(small_settings(env=task(f"Faulty-{fault}")).environment, 2, seed=0)
    for _ in range(49):
        environments.step(np.zeros(2, np.int32))
    with pytest.raises(RunError, match=message):
        environments.step(np.zeros(2, np.int32))


@pytest.mark.slow
def test_one_hung_actor_ends_a_run_that_another_keeps_fed(tmp_path, monkeypatch):
    monkeypatch.setattr(watchdog, "_LEAST_STEP_SECONDS", 1)
    monkeypatch.setattr("tests.tasks.HangsOnce.release", release := threading.Event())
    try:
        with pytest.raises(RunError, match=r"HangsOnce-v0 has hung for \d+ s, in wait at"):
            small_run(tmp_path, env=task("HangsOnce"), num_actors=2, stall_seconds=20.0, total_frames=10**9)
    finally:
        release.set()
    assert impala_tf.load(tmp_path).description["frames"] > 1000
    wait_until(lambda: not [t for t in threading.enumerate() if t.name.startswith("actor")], "the actors")


@pytest.mark.parametrize("algorithm", ["acer", "rnd"])
def test_a_loss_that_is_not_finite_reaches_no_checkpoint(tmp_path, algorithm):
    buffer = {"sampler": "per", "buffer_rollouts": 2} if algorithm == "rnd" else {}
    with pytest.raises(DivergedError):
        small_run(tmp_path, algorithm, env=VECTOR, reward_scale=1e30, **buffer)
    assert [path.name for path in tmp_path.glob("checkpoints/*")] == ["update-000000000"]


def test_a_finite_gradient_of_an_infinite_loss_moves_nothing():
    weight = tf.Variable([1.0])
    optimizer = Optimizer([weight], OptimizerSettings())
    with tf.GradientTape() as tape:
        loss = weight[0] + np.inf
    assert optimizer.descend(tape, loss, tf.constant(0.0))["gradient_norm"] == 1 and weight[0] == 1


def test_weights_that_overflow_are_never_saved(tmp_path):
    values = {
        "learning_rate": 3e38,
        "max_gradient_norm": 0.0,
        "reward_scale": 100.0,
        "checkpoint_seconds": 0.0,
    }
    with pytest.raises(DivergedError, match="is not finite, so it was not saved"):
        small_run(tmp_path, env=VECTOR, **values)
    assert all(np.isfinite(weight).all() for weight in impala_tf.load(tmp_path).network.get_weights())


def test_tensorboard_neither_repeats_nor_goes_back_after_lost_work(tmp_path):
    values = {"env": VECTOR, "log_seconds": 0.0, "score_window": 10**6}
    small_run(tmp_path, **values)
    small_run(tmp_path, **values, total_frames=400)
    shutil.rmtree(newest_checkpoint(tmp_path))  # As if it had been killed before that save.
    small_run(tmp_path, **values, total_frames=300)
    events = itertools.chain(*map(tf.compat.v1.train.summary_iterator, map(str, tmp_path.glob("events.*"))))
    steps = [event.step for event in events for value in event.summary.value if value.tag == "entropy"]
    assert sorted(steps) == [line["frames"] for line in read_lines(tmp_path / "metrics.jsonl")]


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["impala", "acer", "rnd"])
def test_counters_pass_two_to_the_31_and_the_actors_may_change(tmp_path, algorithm):
    values = {"env": VECTOR, "log_seconds": 0.0, "anneal_learning_rate": True, "learning_rate": 0.001}
    small_run(tmp_path, algorithm, **values, total_frames=1)
    path, frames, updates = newest_checkpoint(tmp_path) / "progress.json", 11_400_000_000, 2**31 - 2
    path.write_text(json.dumps(json.loads(path.read_text()) | {"frames": frames, "updates": updates}))
    layout = {"num_actors": 3, "envs_per_actor": 2}
    result = small_run(tmp_path, algorithm, **values, **layout, total_frames=frames + 200)
    last = read_lines(tmp_path / "metrics.jsonl")[-1]
    assert result.finished and last["frames"] >= frames + 200 and last["updates"] > 2**31
    assert 0 <= last["policy_lag"] < 20 and last["learning_rate"] < 1e-9
    assert newest_checkpoint(tmp_path).name.startswith(f"update-{last['updates']}")
    assert json.loads((tmp_path / "export" / "preprocessing.json").read_text())["frames"] == last["frames"]


@pytest.mark.parametrize("left", ["metrics.jsonl", "episodes.jsonl", "export"])
def test_a_run_that_has_lost_its_checkpoints_never_starts_afresh(tmp_path, left):
    folder = shutil.copytree("tests/data/format_1/impala", tmp_path / "run")
    for name in {"checkpoints", "metrics.jsonl", "episodes.jsonl", "export"} - {left}:
        (folder / name).rename(tmp_path / name)
    stored = json.loads((folder / "run.json").read_text())["settings"]
    del stored["run_dir"]
    with pytest.raises(InputError, match="no checkpoint that can be loaded"):
        small_run(folder, **stored)


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("Mounting a small disk takes root.")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.slow
@pytest.mark.parametrize(("room", "budget"), [(0, 400), (40_000, 400), (40_000, 10**6), (40_000, 200)])
def test_a_full_disk_is_named_and_leaves_the_last_checkpoint_whole(small_disk, room, budget):
    """It fills up at once, at a checkpoint, in the logs, or at the export."""
    folder, values = small_disk / "run", {"env": VECTOR, "mlp_sizes": (128, 128), "score_window": 10**6}
    saved = small_run(folder, **values).progress.frames
    if budget == 200:
        shutil.rmtree(folder / "export")
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
    with pytest.raises(OSError) as failure:
        small_run(folder, **values, total_frames=budget, log_seconds=0.0)
    assert explain(failure.value).startswith("Error: the disk is full")
    assert impala_tf.load(folder).description["frames"] == saved
    (small_disk / "filler").unlink()
    assert small_run(folder, **values, total_frames=300).finished
    updates = [line["updates"] for line in read_lines(folder / "metrics.jsonl")]
    assert updates == sorted(set(updates))
