"""Run folders of format version 1, as the first release wrote them. They must never be written again."""

import importlib
import io
import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from impala_tf.pbt.settings import PbtSettings
from impala_tf.pbt.training import train_population
from launchers.algorithms import DEFAULTS, load_algorithm
from launchers.command_line import parse_settings
from launchers.study import read_study
from rl_core.api import train
from rl_core.errors import InputError
from rl_core.evaluation.policy import load_export
from rl_core.experiments.sweep_folder import fit_to_stored_sweep, record_runs
from rl_core.storage.record import read_record
from rl_core.system.console import Console
from tests.harness import read_lines

STORED = Path(__file__).parents[1] / "data" / "format_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
EARLIER_PONG = ["--network=shallow", "--total_frames=3.5M", "--entropy_cost=0.003", "--entropy_decay=1"]
EARLIER_PONG += ["--batch_size=4", "--replayed_unrolls=8", "--optimizer=adam", "--learning_rate=0.0005"]


def tensors(folder):
    reader = tf.train.load_checkpoint(str(max(folder.glob("checkpoints/update-*")) / "variables"))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


@pytest.mark.parametrize("algorithm", EXPECTED)
def test_a_run_of_version_1_acts_as_it_did_and_resumes_whole(tmp_path, algorithm):
    folder, expected = shutil.copytree(STORED / algorithm, tmp_path / "run"), EXPECTED[algorithm]
    for policy in (importlib.import_module(f"{algorithm}_tf").load(folder), load_export(folder / "export")):
        outputs = policy.respond([expected["observation"]])
        for name, values in expected["outputs"].items():
            np.testing.assert_allclose(outputs[name], values, rtol=1e-4, atol=1e-6)

    flags = [f"--flagfile={folder / 'config.flags'}", f"--run_dir={folder}", "--total_frames=200"]
    settings, output = parse_settings(flags, DEFAULTS[algorithm], "", algorithm), io.StringIO()
    result = train(load_algorithm(algorithm), settings, threading.Event(), Console(output))
    assert f"Resuming from {expected['frames']} frames, with " in output.getvalue() and result.finished
    before, after = (read_lines(run / "metrics.jsonl") for run in (STORED / algorithm, folder))
    assert after[: len(before)] == before and len(after) == result.progress.updates
    assert len(list(folder.glob("events.*"))) == 2
    old, new = tensors(STORED / algorithm), tensors(folder)
    steps = "learner/optimizer/steps/.ATTRIBUTES/VARIABLE_VALUE"
    assert old.keys() == new.keys() and new[steps] > old[steps] > 0


@pytest.mark.slow
def test_the_same_command_resumes_a_run_of_the_earlier_pong_flags(tmp_path):
    def train_pong(*flags):
        flags = ["--flagfile=pong.flags", "--normalise_observations=off", f"--run_dir={tmp_path}", *flags]
        settings, output = parse_settings(flags, DEFAULTS["impala"], "", "impala"), io.StringIO()
        train(load_algorithm("impala"), settings, threading.Event(), Console(output))
        return output.getvalue()

    train_pong(*EARLIER_PONG, "--total_frames=300")
    output = train_pong("--total_frames=600")
    assert ": shallow, " in output and "Done after" in output
    assert "--total_frames=600" in output and "--entropy" not in output
    with pytest.raises(InputError, match="cannot be resumed with --network=tiny"):
        train_pong("--network=tiny")


def test_a_population_of_the_earlier_pong_flags_keeps_them(tmp_path):
    def record_after(*flags):
        flags = ["--flagfile=pong.flags", "--burn_in_frames=0", f"--run_dir={tmp_path}", *flags]
        stopped = threading.Event()
        stopped.set()
        settings = parse_settings([*flags, "--population=2"], PbtSettings(), "", "pbt", "impala")
        train_population(settings, stopped, Console(io.StringIO()))
        return read_record(tmp_path).values

    stored = record_after(*EARLIER_PONG)
    assert record_after() == stored and stored["network"] == "shallow"


@pytest.mark.parametrize("own", ["--seed=4", "--network=nature", "--entropy_cost=0.01"])
def test_a_sweep_of_the_earlier_pong_flags_goes_on_with_them(tmp_path, own):
    def runs(*flags):
        study = ["--base=pong.flags", "--vary=discount=0.9,0.99", f"--sweep_dir={tmp_path}"]
        return fit_to_stored_sweep(tmp_path, read_study([*study, *flags, own]).runs, print)

    today, earlier = runs("--seeds=2"), runs("--seeds=2", *EARLIER_PONG)
    record_runs(tmp_path, "impala", runs("--seeds=1", *EARLIER_PONG))
    assert runs("--seeds=2") == earlier != today
