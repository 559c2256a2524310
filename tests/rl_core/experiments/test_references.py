import dataclasses

import numpy as np
import pytest

from benchmarks.reference_runs import reference_from
from launchers.command_line import parse_settings
from launchers.report import LAUNCHER_DEFAULTS
from rl_core.errors import InputError
from rl_core.experiments.references.matching import BEHIND, ON_COURSE, TOO_EARLY, Matcher, verdict
from rl_core.experiments.references.published import at_nearest_budget, scores_published_for
from rl_core.experiments.references.runs import (
    Evaluation,
    ReferenceRun,
    read_reference_run,
    read_references,
    recipe_values,
)
from rl_core.experiments.report.curves import curve_section
from rl_core.experiments.report.groups import group_runs
from rl_core.experiments.report.reference import Comparison
from rl_core.experiments.report.runs import load_runs
from rl_core.experiments.report.sections import write_report
from tests.fake_runs import fake_run, table, write_episodes
from tests.processes import run

BREAKOUT = "ALE/Breakout-v5"
FAST = {"optimizer": "adam", "learning_rate": 0.01, "discount": 0.9, "batch_size": 4, "unroll_length": 5}


def reference(returns, flagfile="slow.flags", seed=1, flags="", **recipe):
    """Has a point at every 500 frames."""
    command = f"python -m launchers.impala --flagfile={flagfile} {flags} --seed={seed}"
    frames = 500.0 * np.arange(1, len(returns) + 1)
    notes = command, "abc1234", "2 cores", BREAKOUT, 4000, {"total_frames": 1000} | recipe, None
    return ReferenceRun(*notes, frames, frames / 100, np.array(returns, float))


REFERENCES = [
    [reference([0, 10, 20, 30]), reference([0, 14, 40, 50], seed=2)],
    [reference([0, 90], "fast.flags", vtrace_lambda=0.9, **FAST)],
]


def settings(**changes):
    usual = recipe_values(LAUNCHER_DEFAULTS["impala"])
    return usual | {"algorithm": "impala", "env": BREAKOUT, "total_frames": 1000} | changes


def test_a_curve_is_recorded_written_and_read_whole(tmp_path):
    own = {"mlp_sizes": [8, 4], "discount": 0.99, "num_actors": 7, "log_seconds": 1}
    folder = fake_run(tmp_path / "run", 80.0, algorithm="acer", **own)
    command = "python -m launchers.acer --flagfile=a.flags '--env_kwargs={\"a\": 1}' --seed=12"
    recorded = reference_from(folder, command, "0123456", "1 core, of a CPU: fast")
    (tmp_path / "a.csv").write_text(dataclasses.replace(recorded, evaluation=Evaluation(7.5, 1, 30)).as_csv())
    read = read_reference_run(tmp_path / "a.csv")
    assert (read.algorithm, read.flagfile, read.flags, read.seed) == (
        "acer",
        "a.flags",
        ['--env_kwargs={"a": 1}'],
        12,
    )
    assert (read.commit, read.hardware, read.evaluation) == (
        "0123456",
        "1 core, of a CPU: fast",
        (7.5, 1, 30),
    )
    assert read.recipe == {"total_frames": 1000, "mlp_sizes": (8, 4)} and read.is_finished
    assert read.frames.tolist() == list(range(200, 1001, 100)) and read.seconds[-1] == 10
    assert read.returns.tolist() == [15, 25, 35, 45, 55, 65, 75, 80, 80]


def test_the_curve_of_a_live_run_ends_with_its_metrics_though_its_episodes_are_ahead(tmp_path):
    folder = write_episodes(fake_run(tmp_path / "run", 1.0, steps=1), range(1, 15))
    recorded = reference_from(folder, "", "", "")
    assert recorded.frames.tolist() == list(range(20, 101, 10))
    assert recorded.returns[-2:].tolist() == [8.5, 9.5]


def test_a_run_is_matched_with_the_nearest_recipe_of_its_algorithm_and_environment():
    find = Matcher(REFERENCES, LAUNCHER_DEFAULTS)
    assert find(settings(seed=9, num_actors=64, transport="memory")) == (REFERENCES[0], [])
    match = find(settings(**FAST))
    assert (match.label, match.differences) == ("fast.flags", ["vtrace_lambda=1.0 (reference: 0.9)"])
    assert find(settings(env="ALE/Pong-v5")) is None and find(settings(algorithm="mine")) is None
    unlike = settings(recurrent=True, rho_bar=2, c_bar=2, value_cost=1, entropy_cost=0, popart=True)
    assert find(unlike) is None
    assert len(Matcher(REFERENCES, LAUNCHER_DEFAULTS, "slow")(unlike).differences) == 6
    assert Matcher(REFERENCES, LAUNCHER_DEFAULTS, "none")(settings()) is None
    with pytest.raises(InputError, match=r"has curves: fast\.flags, slow\.flags"):
        Matcher(REFERENCES, LAUNCHER_DEFAULTS, "fats.flags")


@pytest.mark.parametrize(
    ("frames", "score", "expected"),
    [
        (1000, -20, TOO_EARLY),
        (1500, -20, TOO_EARLY),  # The slower seed was still at -20 after 750 frames.
        (3000, -10.9, ON_COURSE),  # Its lowest since 1,500 frames is -10, a rise of 10.
        (3000, -11.1, BEHIND),
    ],
)
def test_the_verdict_follows_the_slowest_seed(frames, score, expected):
    seeds = [reference([-20, -20, 0, -10, 5, 20]), reference([-21, 0, 10, 20, 20, 20])]
    assert verdict(seeds, frames, score) == expected


def test_published_scores_follow_the_task_the_network_and_the_budget():
    def near(env, frames, network=None):
        return [score.score for score in at_nearest_budget(scores_published_for(env, network), frames)]

    assert near(BREAKOUT, 1e6) == [385, 150, 398]
    assert near(BREAKOUT, 1e8) == [640.43] and near("breakout", 1e9, "deep") == [787.34]
    assert near("Hopper-v5", 0) == near("envpool/Hopper-v4", 1e9) == [2410]
    assert near("CartPole-v1", 1e6) == []


def test_the_reference_is_drawn_behind_a_run_and_whole_beside_the_published_scores(tmp_path):
    fake_run(tmp_path / "run", 12.0, steps=15, algorithm="impala", env=BREAKOUT, discount=0.5)
    find = Matcher(REFERENCES[:1], LAUNCHER_DEFAULTS)
    groups = group_runs(load_runs([tmp_path])[0], {})
    comparison = Comparison(groups, find)

    def behind(figure):
        return [line.get_xydata().tolist() for line in figure.axes[0].lines if line.get_zorder() == 0]

    figures = curve_section("", "", groups, "return", backdrop=comparison.draw_behind).figures
    assert behind(figures["return_by_frames"]) == [
        [[500, 0], [1000, 10], [1500, 20]],
        [[500, 0], [1000, 14], [1500, 40]],
    ]
    assert behind(figures["return_by_hours"]) == []
    whole = comparison.section().figures["reference"]
    assert [points[-1] for points in behind(whole)] == [[2000, 30], [2000, 50]]
    marks = {
        line.get_label(): line.get_ydata()[0] for line in whole.axes[0].lines if line.get_linestyle() == "--"
    }
    assert marks == {"RLlib's IMPALA, at 40M": 385, "A3C, at 40M": 150, "SB3's PPO, at 40M": 398}

    _, summary = write_report([tmp_path / "run"], tmp_path / "report", find_reference=find)
    assert summary[-1] == (
        f"impala on {BREAKOUT} is compared with slow.flags (--reference chooses): on course. It has 12 at "
        "1,500 frames, and the reference 20 to 40. It differs in discount=0.5 (reference: 0.99)."
    )
    assert [row["commit"] for row in table(tmp_path / "report", "reference_runs")] == ["abc1234"] * 2


@pytest.mark.parametrize("seeds", read_references(), ids=lambda seeds: seeds[0].command)
def test_a_packaged_curve_is_of_its_flagfile_as_that_is_today(seeds):
    for own in seeds:
        defaults = LAUNCHER_DEFAULTS[own.algorithm]
        today = parse_settings([f"--flagfile={own.flagfile}", *own.flags], defaults, "", own.algorithm)
        values = recipe_values(today) | today.implied_values()
        chosen = {name: value for name, value in values.items() if value is not None}
        recorded = recipe_values(defaults) | own.recipe
        assert chosen == {name: recorded[name] for name in chosen}, "Rerun it: benchmarks.reference_runs"
        assert (np.diff(own.frames) > 0).all() and np.isfinite(own.returns).all()


def test_the_command_finds_the_packaged_curve_of_a_real_run(tmp_path):
    trained = run("impala", "--flagfile=cartpole.flags", "--total_frames=5k", f"--run_dir={tmp_path}")
    assert trained.returncode == 0, trained.stderr[-2000:]
    printed = run("report", f"--runs={tmp_path}").stdout
    assert "is compared with cartpole.flags" in printed
    assert "It differs in total_frames=5000 (reference: 600000)." in printed
