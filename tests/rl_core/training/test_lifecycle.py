import io
import itertools
import json
import threading

import pytest
import tensorflow as tf

import impala_tf
from rl_core.errors import InputError, RunError
from rl_core.storage.folder import lock_folder
from tests.harness import read_lines, same_weights, small_run, task
from tests.tasks import SPACES

VECTOR = task("Vector")


def checkpoint_folders(folder):
    return sorted((folder / "checkpoints").glob("update-*"))


def test_what_the_run_folder_holds(tmp_path):
    result = small_run(tmp_path, env=task("Counting"), log_seconds=0.0, total_frames=300)
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["format_version"] == 1 and record["versions"]["tensorflow"] == tf.__version__
    assert record["hardware"]["cpus"] >= 1
    assert tf.saved_model.contains_saved_model(str(tmp_path / "export"))

    lines = read_lines(tmp_path / "metrics.jsonl")
    assert [line["updates"] for line in lines] == list(range(1, result.progress.updates + 1))
    assert lines[-2]["frames"] < 300 <= lines[-1]["frames"]
    for before, line in itertools.pairwise(lines):
        speed = (line["frames"] - before["frames"]) / (line["seconds"] - before["seconds"])
        assert line["frames_per_second"] == pytest.approx(speed)
        assert 0 <= line["actor_wait_share"] <= 1 and 0 <= line["learner_wait_share"] <= 1
    assert {"policy_loss", "value_loss", "entropy", "gradient_norm", "importance_weight", "policy_lag"} < {
        *lines[0]
    }

    episodes = read_lines(tmp_path / "episodes.jsonl")
    assert [episode["length"] for episode in episodes[:16]] == [3] * 4 + [4] * 4 + [5] * 4 + [3] * 4
    assert 60 <= episodes[0]["return"] <= 66 and episodes[0]["env"] == task("Counting")
    assert 0 <= result.progress.frames - sum(episode["length"] for episode in episodes) < 4 * 5

    (events,) = tmp_path.glob("events.out.tfevents.*")
    summaries = tf.compat.v1.train.summary_iterator(str(events))
    steps = [event.step for event in summaries for value in event.summary.value if value.tag == "entropy"]
    assert steps == [line["frames"] for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize("name", SPACES)
def test_any_box_or_discrete_environment_trains(tmp_path, name):
    result = small_run(
        tmp_path, env=task(name), recurrent=True, normalise_observations="running", total_frames=60
    )
    assert result.finished and result.progress.episodes


@pytest.mark.slow
@pytest.mark.parametrize("env", [task("Continuous"), "breakout"])
def test_a_synchronous_run_has_no_lag_and_repeats_from_its_seed(tmp_path, env):
    values = {"env": env, "synchronous": True, "num_actors": 2, "envs_per_actor": 2, "batch_size": 8}
    values |= {"recurrent": True, "total_frames": 600, "network": "shallow" if env == "breakout" else "mlp"}
    first, again, other = (
        small_run(tmp_path / str(index), **values, seed=seed).network.get_weights()
        for index, seed in enumerate([5, 5, 6])
    )
    assert same_weights(first, again) and not same_weights(first, other)
    for line in read_lines(tmp_path / "0" / "metrics.jsonl"):
        assert line["policy_lag_max"] == 0
        assert line["importance_weight_max"] == pytest.approx(1, abs=1e-4)


def test_acting_overlaps_learning_and_the_queue_bounds_the_lag(tmp_path):
    # A learner much slower than its actor, so that the queue is always full.
    small_run(
        tmp_path, env=VECTOR, mlp_sizes=(1024, 1024), unroll_length=1, queue_batches=2, total_frames=200
    )
    lag = max(line["policy_lag_max"] for line in read_lines(tmp_path / "metrics.jsonl"))
    assert 1 <= lag <= 2 + 1  # The queue, and the update under way when the unroll began.


def test_a_resumed_run_has_all_its_state_and_goes_on_from_there(tmp_path):
    values = {"env": VECTOR, "optimizer": "adam", "normalise_observations": "running", "log_seconds": 0.0}
    first = small_run(tmp_path, **values)
    assert same_weights(small_run(tmp_path, **values).network.get_weights(), first.network.get_weights())
    with (tmp_path / "metrics.jsonl").open("a") as log:
        log.write('{"updates": 999, "from": "work lost in a kill"}\n{"torn')

    output = io.StringIO()
    second = small_run(tmp_path, **values, total_frames=400, num_actors=2, output=output)
    assert (
        f"Resuming from {first.progress.frames} frames, with --total_frames=400 (was 200)"
        in output.getvalue()
    )
    lines = read_lines(tmp_path / "metrics.jsonl")
    assert [line["updates"] for line in lines] == list(range(1, second.progress.updates + 1))
    assert lines[first.progress.updates]["learning_rate"] == pytest.approx(
        6e-4 * (1 - first.progress.frames / 400)
    )
    assert len(read_lines(tmp_path / "episodes.jsonl")) == second.progress.episodes
    saved = tf.train.load_checkpoint(str(checkpoint_folders(tmp_path)[-1] / "variables"))
    assert saved.get_tensor("learner/optimizer/steps/.ATTRIBUTES/VARIABLE_VALUE") == second.progress.updates


def test_the_best_checkpoint_is_kept_beside_the_newest(tmp_path):
    result = small_run(
        tmp_path, env=VECTOR, synchronous=True, score_window=3, checkpoint_seconds=0.0, total_frames=800
    )
    lines = [line for line in read_lines(tmp_path / "metrics.jsonl") if line["episodes"] >= 3]
    best = max(reversed(lines), key=lambda line: line["recent_return"])
    assert best["updates"] < result.progress.updates - 1
    assert impala_tf.load(tmp_path, "best").description["frames"] == best["frames"]
    assert same_weights(impala_tf.load(tmp_path).network.get_weights(), result.network.get_weights())
    assert len(checkpoint_folders(tmp_path)) == 3


def test_a_damaged_checkpoint_falls_back_and_none_at_all_is_refused(tmp_path):
    def damage(checkpoint):
        (data,) = checkpoint.glob("variables.data*")
        data.write_bytes(data.read_bytes()[:100])

    small_run(tmp_path, env=VECTOR, checkpoint_seconds=0.0)
    damage(checkpoint_folders(tmp_path)[-1])
    output = io.StringIO()
    result = small_run(tmp_path, env=VECTOR, checkpoint_seconds=0.0, output=output)
    assert "cannot be loaded" in output.getvalue() and "Resuming" in output.getvalue()
    assert len(read_lines(tmp_path / "metrics.jsonl")) == result.progress.updates

    for checkpoint in checkpoint_folders(tmp_path):
        damage(checkpoint)
    with pytest.raises(InputError, match="no checkpoint that can be loaded"):
        small_run(tmp_path, env=VECTOR)


def test_a_folder_that_is_not_this_runs_is_refused_and_left_alone(tmp_path):
    run = tmp_path / "café [1] run"
    small_run(run, env=VECTOR)
    config = (run / "config.flags").read_text()
    with pytest.raises(InputError, match=r"--recurrent=true \(was false\)"):
        small_run(run, env=VECTOR, recurrent=True)
    with lock_folder(run), pytest.raises(InputError, match="Another process"):
        small_run(run, env=VECTOR)
    with pytest.raises(InputError, match="holds other files"):
        small_run(tmp_path, env=VECTOR)
    assert (run / "config.flags").read_text() == config and list(tmp_path.iterdir()) == [run]

    moved = run.rename(tmp_path / "moved [2]")
    assert small_run(moved, env=VECTOR, total_frames=300).finished
    (moved / "run.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="format version 2"):
        small_run(moved, env=VECTOR)


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "the gearbox broke"), ("nan", "observation that is NaN")]
)
def test_a_failing_environment_ends_the_run_after_a_save(tmp_path, fault, message):
    with pytest.raises(RunError, match=message):
        small_run(tmp_path, env=task(f"Faulty-{fault}"), total_frames=10**6)
    assert impala_tf.load(tmp_path).description["frames"] > 0
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("actor")]


def test_divergence_ends_the_run_with_finite_weights(tmp_path):
    with pytest.raises(RunError, match="diverged"):
        small_run(tmp_path, env=VECTOR, reward_scale=1e30)
    assert all(
        tf.reduce_all(tf.math.is_finite(weight)) for weight in impala_tf.load(tmp_path).network.weights
    )
