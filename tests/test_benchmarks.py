import math
import random
from pathlib import Path

import pytest

from benchmarks import exploration
from benchmarks.kills import Victim
from benchmarks.learning import Outcome, compare_times
from rl_core.experiments.report.runs import RunData
from rl_core.experiments.report.scoring import DEFAULT_SCORING


def reached(seconds):
    return Outcome(1_000_000, seconds, 19.0, 700.0)


def test_a_peer_that_fell_short_counts_with_the_time_it_had():
    stopped = Outcome(math.inf, math.inf, 4.0, 800.0)
    pairs = [(stopped, reached(200)), (reached(500), reached(300)), (stopped, reached(400))]
    assert compare_times(pairs).splitlines() == [
        "Peer 800 (500 to 800), ours 300 (200 to 400), ratio 0.50 (0.25 to 0.60)",
        "Peer fell short in 2 of 3 pairs, whose ratios are upper bounds.",
    ]
    assert "bounds" not in compare_times(pairs[1:2])


@pytest.mark.slow
def test_a_run_survives_kills_in_a_checkpoint_an_evaluation_and_its_export(tmp_path):
    victim = Victim(tmp_path, "acer", "auto", random.Random(1))
    assert "missed" not in [victim.kill(aim) for aim in ("checkpoint", "evaluation", "export")]
    assert victim.finish() > 0


def study_run(bonus, seed, frames, solved, task="envpool/MiniGrid-DoorKey-8x8-v0", first_visit_only=False):
    settings = {"bonus": bonus, "seed": seed, "env": task, "first_visit_only": first_visit_only}
    settings |= {"intrinsic_coefficient": 0.3, "total_frames": 400_000}
    last = {"frames": frames, "reached_goal": solved}
    return RunData(bonus, Path(), settings, "", [], DEFAULT_SCORING, [last])


def test_the_exploration_table_tells_solved_unsolved_and_unfinished_runs_apart():
    runs = [
        study_run("icm", 3, 400_000, solved=False),
        study_run("icm", 2, 250_000, solved=True),
        study_run("icm", 4, 10_000, solved=False),
        study_run("counts", 2, 90_000, solved=True),
        study_run("counts", 2, 80_000, solved=True, first_visit_only=True),
    ]
    steps = exploration.steps_to_goal(runs)
    assert exploration.table(steps, ["DoorKey-8x8"]).splitlines()[2:] == [
        "| counts, first visits | 0.3 | 80k |",
        "| counts | 0.3 | 90k |",
        "| icm | 0.3 | 250k, – |",
    ]
    bars = exploration.draw(steps, ["DoorKey-8x8"], 400_000).axes[0].patches
    assert [bar.get_width() for bar in bars] == [80_000, 90_000, 400_000]
