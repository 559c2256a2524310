import pytest

from rl_core.experiments.report.changes import explain_changes, with_changes_as_setting
from rl_core.experiments.report.groups import group_runs
from rl_core.experiments.report.runs import load_runs
from rl_core.experiments.report.sections import write_report
from rl_core.settings.fields import scopes
from rl_core.settings.training import TrainingSettings
from tests.fake_runs import fake_run, table

SCOPES = scopes(TrainingSettings())
FINAL = {"total_frames": 1000, "learning_rate": 0.1, "anneal_learning_rate": False, "num_actors": 2}
FINAL |= {"entropy_cost": 0.01, "entropy_decay": 1.0, "log_seconds": 5, "score_window": 2, "own": 1}


def change(frames, **before):
    return {"frames": frames, "before": before, "after": {name: FINAL[name] for name in before}}


def write_seeds(folder, histories, **settings):
    for seed, changes in enumerate(histories):
        fake_run(folder / str(seed), float(seed), changes=changes, seed=seed, **FINAL | settings)


def seeds_by_label(folder):
    runs = with_changes_as_setting(load_runs([folder])[0], SCOPES)
    return {group.label: [run.settings["seed"] for run in group.runs] for group in group_runs(runs, SCOPES)}


@pytest.mark.parametrize(
    ("resume", "settings", "is_apart"),
    [
        (change(500, learning_rate=0.5), {}, True),
        (change(500, own=2), {"algorithm": "mine"}, True),
        (change(500, total_frames=500), {"anneal_learning_rate": True}, True),
        (change(500, total_frames=500), {"entropy_decay": 0.1}, True),
        (change(1000, total_frames=9000), {"anneal_learning_rate": True}, True),
        (change(500, total_frames=500), {}, False),
        (change(500, total_frames=500), {"entropy_decay": 0.1, "entropy_cost": 0}, False),
        (change(500, total_frames=500), {"anneal_learning_rate": True, "algorithm": "pbt"}, False),
        (change(500, learning_rate=0.5), {"algorithm": "pbt"}, True),
        (change(500, num_actors=8, log_seconds=1, score_window=9), {}, False),
        (change(0, learning_rate=0.5), {}, False),
    ],
)
def test_only_a_change_that_bears_on_learning_keeps_a_run_apart(tmp_path, resume, settings, is_apart):
    write_seeds(tmp_path, [[], [resume]], **settings)
    assert sorted(seeds_by_label(tmp_path).values()) == ([[0], [1]] if is_apart else [[0, 1]])


def test_runs_that_were_changed_alike_stay_together(tmp_path):
    extended = [[change(frames, total_frames=500)] for frames in (503, 620, 200)]
    slowed = [[change(frames, learning_rate=0.5)] for frames in (310, 290, 700)]
    twice = [change(100, learning_rate=0.9) | {"after": {"learning_rate": 0.5}}, *slowed[1]]
    write_seeds(tmp_path, [[], *extended, *slowed, twice], anneal_learning_rate=True)
    assert seeds_by_label(tmp_path) == {
        "part-way=unchanged": [0],
        "part-way=total_frames was 500 until 500": [1, 2],
        "part-way=total_frames was 500 until 200": [3],
        "part-way=learning_rate was 0.5 until 290": [4, 5],
        "part-way=learning_rate was 0.5 until 700": [6],
        "part-way=learning_rate was 0.9 until 100; learning_rate was 0.5 until 290": [7],
    }
    _, (changes,) = explain_changes(load_runs([tmp_path / "7"])[0], SCOPES)
    assert changes.rows == [
        ("7", 100, "learning_rate", "0.9", "0.5"),
        ("7", 290, "learning_rate", "0.5", "0.1"),
    ]


def test_the_page_says_why_and_leaves_out_a_damaged_record(tmp_path):
    histories = [[], [], [change(512, total_frames=500)], [{"frames": 5}]]
    write_seeds(tmp_path / "runs", histories, anneal_learning_rate=True)
    text = write_report([tmp_path / "runs"], tmp_path)[0].read_text()
    assert [(row["runs"], row["IQM"]) for row in table(tmp_path, "final_scores")] == [
        ("1", "2.0"),
        ("2", "0.5"),
    ]
    assert "changed part-way: 1, in total_frames" in text and "annealed learning rate" in text
    assert "Left out: The changes in" in text
    assert [list(row.values()) for row in table(tmp_path, "changes")] == [
        ["2", "500", "total_frames", "500", "1000"]
    ]
