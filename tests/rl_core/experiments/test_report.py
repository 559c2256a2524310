import os
import re
import shutil

import pytest

from rl_core.errors import InputError
from rl_core.experiments.report.groups import group_runs
from rl_core.experiments.report.runs import load_runs
from rl_core.experiments.report.sections import write_report
from rl_core.settings.fields import scopes
from rl_core.settings.training import TrainingSettings
from rl_core.storage.population import Member, Population, Round
from tests.fake_runs import fake_run, table
from tests.processes import run

HOSTILE = '=HYPERLINK("x")<img src=x onerror=alert(1)>$\\frac{$'

SCOPES = scopes(TrainingSettings())


def test_scores_speed_and_human_scores_are_those_worked_by_hand(tmp_path):
    runs, output = tmp_path / "runs", tmp_path / "report"
    for seed, score in enumerate([-20.7, 14.6, 0.0, 21.0]):
        fake_run(runs / f"pong-{seed}", score, env="ALE/Pong-v5", seed=seed)
    fake_run(runs / "pong-unfinished", 500.0, steps=9, env="ALE/Pong-v5", seed=9)
    torn = fake_run(runs / "breakout", 59.3, env="ALE/Breakout-v5")
    for name in ("metrics.jsonl", "episodes.jsonl"):
        with (torn / name).open("a") as log:
            log.write('{"frames": 1100, "sec')
    fake_run(runs / "not-begun", 0.0, steps=0, env="ALE/Breakout-v5", seed=2)
    (fake_run(runs / "newer", 0.0) / "run.json").write_text('{"format_version": 7}')

    page, _ = write_report([runs], output, threshold=14.0)
    breakout, pong = table(output, "final_scores")
    assert [pong[name] for name in ("runs", "finished", "IQM", "highest")] == ["5", "4", "7.3", "21.0"]
    assert -20.7 <= float(pong["low"]) < 7.3 < float(pong["high"]) <= 21
    assert [breakout[name] for name in ("IQM", "low", "high")] == ["59.3", "", ""]
    human = [float(row["IQM"]) for row in table(output, "human_normalised")]
    assert human == pytest.approx([(59.3 - 1.7) / (30.5 - 1.7), (7.3 + 20.7) / (14.6 + 20.7)])
    speed = table(output, "throughput")[1]
    assert [float(speed[name]) for name in ("frames/s", "actors wait", "learner waits")] == pytest.approx(
        [100, 0.25, 0.5]
    )
    assert table(output, "threshold")[1]["frames of each"] == "never, 900, never, 600, 200"
    text = page.read_text()
    assert "That holds for 1 of the 2 groups" in text and "format version 7" in text
    assert ">median time<" in text and ">9 seconds<" in text and ">10 seconds<" in text
    assert ">hours<" not in text and float(speed["hours"]) == pytest.approx(9.8 / 3600)
    assert "training episodes in the last tenth of its frames" in text
    assert not re.search(r'(src|href)="(?!data:|#)', text)
    assert text.count("<img") == len(list(output.glob("*.png"))) == 6


def test_groups_are_named_by_the_fewest_settings_and_ignore_the_machine(tmp_path):
    for index, (rate, seed) in enumerate([(0.1, 1), (0.1, 2), (0.02, 1), (0.02, 2)]):
        fake_run(
            tmp_path / f"rate={rate}" / str(seed), 1.0, twin=2 * rate, rate=rate, seed=seed, shards=index
        )
    groups = group_runs(load_runs([tmp_path])[0], SCOPES)
    assert [(group.label, len(group.runs)) for group in groups] == [("rate=0.02", 2), ("rate=0.1", 2)]
    for actors in (1, 2):
        fake_run(tmp_path / "other" / str(actors), 1.0, num_actors=actors)
    assert [group.label for group in group_runs(load_runs([tmp_path / "other"])[0], SCOPES)] == [
        *("num_actors=1", "num_actors=2")
    ]


def test_names_stay_text_and_other_files_stay(tmp_path):
    for name, env in [("@cmd", HOSTILE), ("-1+1", "plain")]:
        fake_run(tmp_path / "runs" / name, -1.0, env=env)
    page, _ = write_report([tmp_path / "runs"], tmp_path / "report")
    assert "<img src=x" not in page.read_text() and "&lt;img src=x" in page.read_text()
    rows = table(tmp_path / "report", "runs")
    assert [(row["run"], row["score"]) for row in rows] == [("'@cmd", "-1.0"), ("'-1+1", "-1.0")]
    assert table(tmp_path / "report", "settings")[0]["env"] == f"'{HOSTILE}"
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(InputError, match=r"would replace .*runs\.csv"):
        write_report([tmp_path / "runs" / "-1+1"], tmp_path)
    assert (tmp_path / "runs.csv").read_text() == "mine" and not (tmp_path / "report.html").exists()


def test_the_command_covers_a_study_a_population_and_real_runs_without_tensorflow(tmp_path):
    for sampler, size, seed in [(a, m, s) for a in ("uniform", "per") for m in (1, 4) for s in (1, 2)]:

        def figures(step, bonus=2 * (sampler == "per") + seed / 10):
            return {"rooms": step + bonus, "stored_age/0": 0.75, "stored_age/1+": 0.25}

        folder = tmp_path / "study" / f"buffer_rollouts={size},sampler={sampler}" / f"seed-{seed}"
        fake_run(folder, 1.0, figures=figures, env="Maze", sampler=sampler, buffer_rollouts=size, seed=seed)
    population = fake_run(tmp_path / "population", 0.0, steps=0, algorithm="pbt")
    for index, score in enumerate([1.0, 9.0, 4.0]):
        fake_run(population / "members" / f"0{index}", score, algorithm="impala", seed=index)
    rates = [{"learning_rate": 0.1}] * 3
    Population([Member(rate) for rate in rates], [Round(1000, rates, [1, 9, 4], [None] * 3)]).write(
        population
    )
    real, output = tmp_path / "real", tmp_path / "report"
    for algorithm in ("impala", "acer", "rnd"):
        shutil.copytree(f"tests/data/format_1/{algorithm}", real / algorithm)

    folders = [f"--runs={tmp_path / 'study'},{population}", f"--runs={real}"]
    result = run(
        "report", *folders, f"--output_dir={output}", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert result.returncode == 0 and "Runs: 12, of which finished: 12" in result.stdout, result.stderr[
        -2000:
    ]
    assert "tensorflow" not in result.stderr and "Warning" not in result.stderr
    figures = {"rooms_by_hours", "regression_frames_effects", "regression_hours_coefficients", "stored_age"}
    assert figures | {"lineage"} < {path.stem for path in output.glob("*.png")}
    effects = {
        row["combination"]: float(row["estimate"]) for row in table(output, "regression_frames_effects")
    }
    assert effects == pytest.approx({"uniform, M=4": 0, "per, M=1": 2, "per, M=4": 2}, abs=1e-6)
    assert [row["score"] for row in table(output, "runs") if row["run"] == "population"] == ["4.0"]


def test_a_study_with_one_run_barely_begun_gets_no_regression(tmp_path):
    for sampler, steps in [("uniform", 1000), ("per", 3)]:
        own = {"sampler": sampler, "buffer_rollouts": 1, "figures": lambda step: {"rooms": step}}
        fake_run(tmp_path / "runs" / sampler, 1.0, steps, **own)
    text = write_report([tmp_path / "runs"], tmp_path / "report")[0].read_text()
    assert "Rooms visited" in text and "Regression" not in text
