"""A run of the first release goes on reading its observations, and keeps its recipe, as it did."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import impala_tf
import rl_core
from rl_core.storage.record import read_record
from tests.processes import run

STORED = Path(__file__).parents[1] / "data" / "format_1_observations"
BOARD = "tests.released.boards:Board"


def unpacked(name, folder):
    with tarfile.open(STORED / f"{name}.tar.xz") as tar:
        tar.extractall(folder, filter="data")
    return folder / name


def assert_acts_as_its_export(folder):
    export = rl_core.load_export(folder / "export")
    boards = np.random.default_rng(0).integers(9, size=(3, *export.description["observation"]["shape"]))
    expected = json.loads((folder / "logits.json").read_text())
    for policy in (export, impala_tf.load(folder)):
        np.testing.assert_allclose(policy.respond(boards)["logits"], expected, atol=1e-6)


def test_a_board_from_python_keeps_its_layout_scale_and_preset(tmp_path):
    folder = unpacked("board", tmp_path)
    assert_acts_as_its_export(folder)
    impala_tf.train(BOARD, run_dir=folder, mlp_sizes=(4,), total_frames=1500, learning_rate=0)
    assert read_record(folder).changes[0]["after"].keys() == {"total_frames", "learning_rate"}
    assert_acts_as_its_export(folder)


@pytest.mark.slow
def test_a_picture_that_a_preset_gave_to_the_mlp_resumes_with_its_command(tmp_path):
    folder = unpacked("picture", tmp_path)
    flags = [
        "--flagfile=cartpole.flags",
        "--env=tests.released.boards:Picture",
        "--mlp_sizes=1",
        f"--run_dir={folder}",
    ]
    result = run("impala", *flags, "--total_frames=1500", "--learning_rate=0")
    assert result.returncode == 0, result.stderr
    assert rl_core.load_export(folder / "export").description["frames"] >= 1500
    assert_acts_as_its_export(folder)
