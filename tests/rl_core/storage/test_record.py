"""run.json and config.flags hold only the settings that have trained."""

import io
import json
import shutil
import threading

import pytest

from rl_core import Policy, load_export
from rl_core.errors import DivergedError
from rl_core.storage.record import read_record
from tests.harness import small_run, snapshot, task

VALUES = {"env": task("Vector"), "score_window": 10**6}


def rate_and_changes(folder):
    record = json.loads((folder / "run.json").read_text())
    rate = record["settings"]["learning_rate"]
    assert f"--learning_rate={rate}\n" in (folder / "config.flags").read_text()
    return rate, record["changes"]


@pytest.mark.parametrize("algorithm", ["impala", "acer", "rnd"])
def test_a_finished_run_is_left_as_it_is_whatever_the_flags(tmp_path, algorithm):
    small_run(tmp_path, algorithm, **VALUES, total_frames=20)
    for name in ("notes.txt", "evaluation.json"):
        (tmp_path / "export" / name).write_text("mine")
    before, output = snapshot(tmp_path), io.StringIO()
    result = small_run(tmp_path, algorithm, **VALUES, total_frames=20, learning_rate=0.5, output=output)
    assert result.finished and snapshot(tmp_path) == before
    assert "Not applied: --learning_rate=0.5 (was " in output.getvalue()


def test_each_change_is_recorded_with_its_frame_once_it_has_trained(tmp_path):
    first = small_run(tmp_path, **VALUES, learning_rate=0.01).progress.frames
    stopped = threading.Event()
    stopped.set()
    small_run(tmp_path, stop=stopped, **VALUES, learning_rate=0.5, total_frames=300)
    with pytest.raises(DivergedError):
        small_run(tmp_path, **VALUES, learning_rate=0.5, reward_scale=1e30, total_frames=300)
    assert rate_and_changes(tmp_path) == (0.01, [])

    second = small_run(tmp_path, **VALUES, learning_rate=0.02, total_frames=300).progress.frames
    moved = shutil.move(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved"))
    small_run(moved, **VALUES, learning_rate=0.02, total_frames=400)
    expected = [
        {
            "frames": first,
            "before": {"total_frames": 200, "learning_rate": 0.01},
            "after": {"total_frames": 300, "learning_rate": 0.02},
        },
        {"frames": second, "before": {"total_frames": 300}, "after": {"total_frames": 400}},
    ]
    assert rate_and_changes(moved) == (0.02, expected) and read_record(moved).values["run_dir"] == str(moved)


def test_a_change_whose_training_was_lost_leaves_the_record(tmp_path):
    frames = small_run(tmp_path, **VALUES, learning_rate=0.01).progress.frames
    small_run(tmp_path, **VALUES, learning_rate=0.5, total_frames=300)
    shutil.rmtree(max(tmp_path.glob("checkpoints/update-*")))
    small_run(tmp_path, **VALUES, learning_rate=0.01, total_frames=400)
    change = {"frames": frames, "before": {"total_frames": 200}, "after": {"total_frames": 400}}
    assert rate_and_changes(tmp_path) == (0.01, [change])


def test_a_resumed_run_keeps_its_initializer_and_says_so(tmp_path):
    small_run(tmp_path, **VALUES, total_frames=20)
    output = io.StringIO()
    small_run(tmp_path, **VALUES, initializer="orthogonal", output=output)
    assert "began with --initializer=truncated_normal, which stays" in output.getvalue()
    assert read_record(tmp_path).values["initializer"] == "truncated_normal"


def test_a_finished_run_returns_and_exports_the_policy_that_trained(tmp_path):
    values = {"env": "Pendulum-v1", "total_frames": 20}
    small_run(tmp_path, "acer", **values, policy_stddev=0.25)
    shutil.rmtree(tmp_path / "export")
    result = small_run(tmp_path, "acer", **values, policy_stddev=0.9)
    for policy in (Policy(result.network, result.description, tmp_path), load_export(tmp_path / "export")):
        assert policy.respond([[0, 0, 0]])["stddev"] == pytest.approx(0.25 * 2)  # The bounds are ±2.


def test_a_lowered_budget_ends_a_run_and_is_the_only_change_recorded(tmp_path):
    small_run(tmp_path, **VALUES, learning_rate=0.01, checkpoint_seconds=0.0)
    for path in (max(tmp_path.glob("checkpoints/update-*")), tmp_path / "export"):
        shutil.rmtree(path)
    frames = small_run(tmp_path, **VALUES, learning_rate=0.5, total_frames=50).progress.frames
    change = {"frames": frames, "before": {"total_frames": 200}, "after": {"total_frames": 50}}
    assert rate_and_changes(tmp_path) == (0.01, [change]) and (tmp_path / "export").exists()
