import threading

import numpy as np
import pytest

from launchers import report
from rl_core.errors import InputError
from rl_core.experiments.report.curves import curve_section, mean_curve
from rl_core.experiments.report.durations import format_duration
from rl_core.experiments.report.groups import Group
from rl_core.experiments.report.runs import load_runs
from rl_core.experiments.report.scores import final_score, human_section, score_section
from rl_core.experiments.report.scoring import Scoring
from rl_core.storage import log_reading
from tests.fake_runs import fake_run, table, write_episodes, write_lines


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """Makes windows span several chunks, as they do in long logs."""
    monkeypatch.setattr(log_reading, "_CHUNK_BYTES", 200)
    monkeypatch.setattr(log_reading, "_TAIL_BYTES", 200)


def load(folder, **scoring):
    return load_runs([folder], Scoring(**scoring))[0]


def write_evaluations(folder, means):
    """Takes means by frames. Each is of 4 episodes and has an error of 1: Student's t is 3.182446."""
    lines = [
        {"frames": frames, "updates": frames // 10, "seconds": frames / 100, "episodes": 4}
        | {"mean_return": mean, "confidence_interval": [mean - 3.182446, mean + 3.182446], "median_return": 0}
        for frames, mean in means.items()
    ]
    write_lines(folder / "evaluations.jsonl", lines)


def run_report(folder, *flags):
    report.main([f"--runs={folder}", *flags], threading.Event())
    return folder / "report"


@pytest.mark.parametrize(
    ("score_window", "window", "episodes", "score"),
    [(2, None, 10, 95.5), (20, None, 20, 90.5), (500, None, 100, 50.5), (20, 3, 3, 99), (2, 500, 100, 50.5)],
)
def test_a_final_score_has_the_last_tenth_or_the_window(tmp_path, score_window, window, episodes, score):
    write_episodes(fake_run(tmp_path / "run", 0, score_window=score_window), range(1, 101))
    # The numbers 1 to n have a variance of n (n + 1) / 12.
    error = ((episodes + 1) / 12) ** 0.5
    assert load(tmp_path, window=window)[0].final == pytest.approx((score, episodes, error))


def test_each_task_has_its_own_window(tmp_path):
    pong, breakout = "ALE/Pong-v5", "ALE/Breakout-v5"
    logged = {"recent_return": 7, f"return/{pong}": 3, f"return/{breakout}": 11, "return/Endless": None}
    folder = fake_run(tmp_path / "run", 0, figures=lambda step: logged, env="pong,breakout")
    write_episodes(folder, range(1, 101), [pong] * 24 + [breakout])
    (run,) = load(tmp_path)
    # Pong has episodes 91 to 99. Breakout has only 100 in that tenth, and so takes 75 too.
    assert run.final[:2] == ((95 + 87.5) / 2, 11) and set(run.series("return").values) == {7}
    games = human_section([Group({}, [run])], Scoring()).tables[1].rows
    assert {game: mean for _, game, _, mean, *_ in games} == {pong: 95, breakout: 87.5}
    (folder / "episodes.jsonl").unlink()
    assert load(tmp_path)[0].score == 7


def test_seeds_that_agree_by_chance_get_the_interval_of_their_episodes(tmp_path):
    for seed in (1, 2):
        write_episodes(fake_run(tmp_path / str(seed), 0, seed=seed, score_window=100), [0, 0, 0, 0, 1] * 20)
    margin = 1.96 * (0.2 * 0.8 / 99 / 2) ** 0.5
    assert final_score(Group({}, load(tmp_path))) == pytest.approx(
        (0.2, 0.2 - margin, 0.2 + margin), abs=0.005
    )


def test_seeds_whose_episodes_are_all_equal_get_no_interval(tmp_path):
    for seed in (1, 2, 3):
        fake_run(tmp_path / str(seed), 0.1, seed=seed, env="ALE/Pong-v5")
    group = Group({}, load(tmp_path))
    section = score_section([group], None, Scoring())
    assert section.tables[0].rows[0][3:6] == (pytest.approx(0.1), None, None)
    assert any("no width" in note for note in section.notes)
    assert {row[-2:] for each in human_section([group], Scoring()).tables for row in each.rows} == {
        (None, None)
    }
    assert np.isnan(mean_curve(group, "return", "frames").low).all()


@pytest.mark.parametrize(("smoothing", "reached"), [(None, 7010), (1, 7000), (101, 7500), (601, 10_000)])
def test_smoothing_sets_the_curve_and_the_threshold(tmp_path, smoothing, reached):
    write_episodes(fake_run(tmp_path / "run", 0), range(1, 1001))
    (run,) = load(tmp_path, smoothing=smoothing)
    curve = run.series("return")
    np.testing.assert_allclose(curve.values, curve.frames / 10 - ((smoothing or 2) - 1) / 2)
    assert curve.frames[-1] == 10_000 and 150 < len(curve.frames) <= 201
    assert run.first_reaching(700) == pytest.approx((reached, reached / 36_000))
    assert run.first_reaching(1001) is None


def test_too_few_episodes_for_the_smoothing_give_one_point_and_reach_nothing(tmp_path):
    write_episodes(fake_run(tmp_path / "run", 0), range(1, 11))
    (run,) = load(tmp_path, smoothing=1000)
    assert run.series("return").values.tolist() == [5.5] and run.first_reaching(0) is None


def test_evaluations_are_drawn_and_can_be_scored_for_a_users_algorithm(tmp_path):
    own = {"algorithm": "mine", "table": {"a": [1]}, "sampler": 1, "buffer_rollouts": "some"}
    write_evaluations(fake_run(tmp_path / "a", 1.0, shape=[[1], [2]], **own), {500: 30, 950: 10, 1000: 20})
    fake_run(tmp_path / "b", 1.0, shape=[[3]], **own)
    assert [run.score for run in load(tmp_path)] == [1, 1]
    assert load(tmp_path, metric="evaluation")[0].final == pytest.approx((15, 8, 0.5**0.5))

    output = run_report(tmp_path, "--metric=evaluation", "--window=3", "--threshold=25")
    rows = [(row["algorithm"], row["score"], row["episodes in score"]) for row in table(output, "runs")]
    assert rows == [("mine", "20.0", "12"), ("mine", "", "")]
    assert table(output, "threshold")[0]["frames of each"] == "500"
    first = table(output, "evaluation_curves")[0]
    assert (first["x"], first["mean"]) == ("500.0", "30.0") and (output / "evaluation_by_frames.png").exists()
    text = (output / "report.html").read_text()
    assert "last evaluations, up to 3" in text and "Algorithms: mine." in text
    assert "have logged no evaluation, and so have no score: 1" in text


def test_any_logged_key_can_be_the_metric(tmp_path):
    key = "../$\\frac{$<b>"
    fake_run(tmp_path / "a", 1.0, figures=lambda step: {key: step / 1000 if step % 2 else None})
    output = run_report(tmp_path, f"--metric={key}", "--smoothing=2", "--threshold=0.0055")
    assert table(output, "final_scores")[0]["IQM"] == "0.009"
    assert table(output, "threshold")[0]["frames of each"] == "700"
    assert float(table(output, "metric_curves")[0]["mean"]) == pytest.approx(0.002)
    text = (output / "report.html").read_text()
    assert ">0.009<" in text and "<b>" not in text


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--metric=evaluation", "Train with --evaluate_every"),
        ("--metric=actor_wait", "Did you mean actor_wait_share"),
        ("--window=0", "at least 1"),
        ("--smoothing=0", "at least 1"),
    ],
)
def test_a_bad_flag_is_refused_with_a_remedy(tmp_path, flag, message):
    with pytest.raises(InputError, match=message):
        run_report(fake_run(tmp_path / "a", 1.0), flag)


def test_a_population_has_its_members_median_evaluation(tmp_path):
    population = fake_run(tmp_path / "population", 0.0, steps=0, algorithm="pbt")
    for index, mean in enumerate([1, 9, 4]):
        write_evaluations(fake_run(population / "members" / str(index), 0.0), {500: mean, 1000: 2 * mean})
    (run,) = load(tmp_path, metric="evaluation")
    assert run.score == 8 and [run.first_reaching(score)[0] for score in (1, 6)] == [500, 750]


def test_a_run_that_reached_its_goal_is_finished_and_stays_in_the_mean(tmp_path):
    fake_run(tmp_path / "early", 8.0, 5, lambda step: {"reached_goal": True} if step == 5 else {}, seed=1)
    fake_run(tmp_path / "whole", 1.5, seed=2)
    group = Group({}, load(tmp_path))
    assert [run.is_finished for run in group.runs] == [True, True]
    assert final_score(group).value == mean_curve(group, "return", "frames").mean[-1] == (4.5 + 1.5) / 2


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0.04, "0.04 seconds"),
        (1, "1 second"),
        (60, "60 seconds"),
        (150, "2.5 minutes"),
        (9000, "2.5 hours"),
        (259_200, "3 days"),
    ],
)
def test_time_has_a_unit_that_fits(tmp_path, seconds, text):
    fake_run(tmp_path / "a", 1.0, figures=lambda step: {"seconds": seconds * step / 10, "rooms": step})
    section = curve_section("", "", [Group({}, load(tmp_path))], "rooms")
    (axes,) = section.figures["rooms_by_hours"].axes
    amount, unit = text.split()
    assert format_duration(seconds) == text and axes.get_xlabel().startswith(unit)
    assert axes.lines[0].get_xdata()[-1] == pytest.approx(float(amount))
