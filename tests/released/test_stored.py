"""Opens, reports and resumes runs, sweeps and a population that the first release's commands wrote.

stored.json has each one's command, and the values that that release gave. Neither it nor the folders may be
written again. The host's name was taken out of the event files' names, and spare files were dropped.
"""

import csv
import importlib
import json
import shutil
import statistics
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import acer_tf
import impala_tf
import rl_core
from launchers import evaluate, pbt, report
from launchers.command_line import parse_settings
from tests.processes import run

STORED = Path(__file__).parents[1] / "data" / "format_1"
EXPECTED = json.loads((STORED / "stored.json").read_text())
STEPS = "learner/optimizer/steps/.ATTRIBUTES/VARIABLE_VALUE"
FINISHED = ["learning_rate=0.001/seed-1", "learning_rate=0.003/seed-1"]
PART_WAY, NOT_STARTED = "learning_rate=0.001/seed-2", "learning_rate=0.003/seed-2"


def copy_of(name, parent):
    if (STORED / name).is_dir():
        return shutil.copytree(STORED / name, parent / name)
    with tarfile.open(STORED / f"{name}.tar.xz") as archive:
        archive.extractall(parent, filter="data")
    return parent / name


def own_command(folder, *more):
    """The launcher and flags that wrote `folder`, pointed at where it is now."""
    launcher, *flags, place = EXPECTED[folder.name]["command"].removeprefix("python -m launchers.").split()
    return launcher, *flags, f"{place.partition('=')[0]}={folder}", *more


def run_again(folder, *more):
    result = run(*own_command(folder, *more))
    assert result.returncode == 0, result.stdout + result.stderr


def observations(name):
    if name == "pong":  # NumPy promises that this generator's numbers never change.
        return np.random.RandomState(0).randint(256, size=(2, 4, 84, 84)).astype(np.uint8)
    return [[0.1, -0.2, 0.05, 0.3], [-1.0, 0.5, -0.1, -0.7]]


def read_json(path):
    return json.loads(path.read_text())


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_table(path):
    """A CSV's rows, with numbers as floats."""

    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text

    with path.open(newline="", encoding="utf-8") as file:
        return [{name: cell(text) for name, text in row.items()} for row in csv.DictReader(file)]


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def newest_checkpoint(folder):
    return max(folder.glob("checkpoints/update-*"))


def tensors(checkpoint):
    reader = tf.train.load_checkpoint(str(checkpoint / "variables"))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_gives(policy, name, expected):
    outputs = policy.respond(observations(name))
    for output, values in expected["outputs"].items():
        np.testing.assert_allclose(outputs[output], values, rtol=1e-4, atol=1e-6)
    assert policy.description["frames"] == expected["frames"]


def assert_went_on(before, after, budget):
    """Checks that the run in `after` is the one in `before`, trained on to `budget` frames."""
    # An event file that was begun after the checkpoint is rightly dropped.
    for log in read_json(newest_checkpoint(before) / "progress.json")["log_sizes"]:
        assert (after / log).read_bytes().startswith((before / log).read_bytes())
    lines, earlier = read_lines(after / "metrics.jsonl"), read_lines(before / "metrics.jsonl")
    updates = [line["updates"] for line in lines]
    assert updates == sorted(set(updates)) and lines[-1]["frames"] >= budget > earlier[-1]["frames"]

    old, new = (tensors(newest_checkpoint(folder)) for folder in (before, after))
    added, steps = updates[-1] - earlier[-1]["updates"], new[STEPS] - old[STEPS]
    was, now = (read_json(folder / "run.json") for folder in (before, after))
    # ACER's replay adds a random number of steps. A count begun anew would fall short of the stored one.
    assert steps >= added if was["algorithm"] == "acer" else steps == added
    assert old[STEPS] > 0 and old.keys() <= new.keys()
    for setting in ("env", "network", "initializer", "normalise_observations", "optimizer", "seed"):
        assert now["settings"][setting] == was["settings"][setting]


@pytest.mark.parametrize("name", EXPECTED)
def test_every_policy_gives_the_outputs_that_it_gave(tmp_path, name):
    folder, package = copy_of(name, tmp_path), importlib.import_module(f"{EXPECTED[name]['algorithm']}_tf")
    for path, expected in EXPECTED[name]["runs"].items():
        assert_gives(package.load(folder / path), name, expected)
        if expected["has_export"]:
            assert_gives(rl_core.load_export(folder / path / "export"), name, expected)


@pytest.mark.parametrize("name", EXPECTED)
def test_every_config_flags_still_gives_its_runs_settings(tmp_path, name):
    folder, algorithm = copy_of(name, tmp_path), EXPECTED[name]["algorithm"]
    defaults = {"impala": impala_tf.ImpalaSettings, "acer": acer_tf.AcerSettings}[algorithm]()
    for path in EXPECTED[name]["runs"]:
        settings = parse_settings([f"--flagfile={folder / path / 'config.flags'}"], defaults, "", algorithm)
        values = {flag: value for group in vars(settings).values() for flag, value in vars(group).items()}
        stored = read_json(folder / path / "run.json")["settings"]
        assert json.loads(json.dumps({flag: values[flag] for flag in stored})) == stored


@pytest.mark.parametrize("name", EXPECTED)
def test_a_report_has_the_values_that_it_had(tmp_path, name):
    folder, output = copy_of(name, tmp_path), tmp_path / "report"
    stored = files_in(folder)
    report.main([f"--runs={folder}", f"--output_dir={output}"], threading.Event())
    for table, rows in EXPECTED[name]["report"].items():
        for row, expected in zip(read_table(output / table), rows, strict=True):
            assert {column: row[column] for column in expected} == pytest.approx(expected)
    assert (output / "report.html").stat().st_size and files_in(folder) == stored
    assert (output / "lineage.png").exists() == (name == "population")
    if name == "sweep":
        scores = {row["run"]: row["score"] for row in read_table(output / "runs.csv")}
        for path in (*FINISHED, PART_WAY):
            returns = [episode["return"] for episode in read_lines(folder / path / "episodes.jsonl")]
            assert scores[path] == pytest.approx(statistics.fmean(returns[-20:]))


def test_a_population_is_evaluated_by_its_best_member(tmp_path):
    folder, expected = copy_of("population", tmp_path), EXPECTED["population"]["evaluation"]
    evaluate.main([f"--run_dir={folder}", *expected["flags"]], threading.Event())
    result = read_json(folder / "evaluation.json")
    assert result["policy"].endswith(expected["policy"]) and result["returns"] == expected["returns"]


@pytest.mark.parametrize(
    ("name", "path", "budget"),
    [
        pytest.param("pong", ".", 900, marks=pytest.mark.slow, id="pong"),
        pytest.param("acer_atari", ".", 150, id="acer_atari"),
        pytest.param("acer_atari_sweep", "base/seed-1", 150, id="acer_atari_sweep"),
    ],
)
def test_the_same_command_with_a_larger_budget_trains_on(tmp_path, name, path, budget):
    before, after = (copy_of(name, tmp_path / side) for side in ("before", "after"))
    run_again(after, f"--total_frames={budget}")
    assert_went_on(before / path, after / path, budget)
    assert read_json(after / path / "export" / "preprocessing.json")["frames"] >= budget


@pytest.mark.slow
def test_a_stopped_sweep_trains_only_what_is_left(tmp_path):
    before, after = STORED / "sweep", copy_of("sweep", tmp_path)
    run_again(after)
    for path in FINISHED:
        assert files_in(after / path) == files_in(before / path)
    assert_went_on(before / PART_WAY, after / PART_WAY, 400)
    for path in (PART_WAY, NOT_STARTED):
        assert read_json(after / path / "export" / "preprocessing.json")["frames"] >= 400


@pytest.mark.slow
def test_a_sweep_takes_a_larger_budget(tmp_path):
    before, after = STORED / "sweep", copy_of("sweep", tmp_path)
    # Narrowed to one run, since each costs a process.
    run_again(after, "--total_frames=500", "--seeds=1", "--learning_rate=1e-3")
    assert_went_on(before / FINISHED[0], after / FINISHED[0], 500)
    assert read_json(after / "sweep.json")["runs"].keys() == {*FINISHED, PART_WAY, NOT_STARTED}


@pytest.mark.slow
def test_a_population_goes_on_from_its_rounds_and_what_members_were_to_inherit(tmp_path):
    before, after = STORED / "population", copy_of("population", tmp_path)
    # In one turn, so that no later copy hides the pending ones.
    _, *flags = own_command(after, "--total_frames=820", "--turn_frames=420")
    pbt.main(flags, threading.Event())

    old, new = (read_json(folder / "population.json") for folder in (before, after))
    *earlier, added = new["rounds"]
    for stored, kept in zip(old["rounds"], earlier, strict=True):
        assert stored.items() <= kept.items()
    assert added["hyperparameters"] == [member["hyperparameters"] for member in old["members"]]
    assert [bool(member["inherits"]) for member in old["members"]] == [False, True, True]
    for path in EXPECTED["population"]["runs"]:
        assert_went_on(before / path, after / path, 820)
    # Learning rates are so low that a member still answers much as the one that it began the turn as.
    logits = impala_tf.load(after / "members" / "01").respond(observations("population"))["logits"]
    own, donors = (EXPECTED["population"]["runs"][f"members/{n}"]["outputs"]["logits"] for n in ("01", "02"))
    assert old["rounds"][-1]["copied"][1] == 2
    assert np.linalg.norm(logits - donors) < np.linalg.norm(logits - own) / 4
    assert read_json(after / "export" / "preprocessing.json")["frames"] >= 820
