from pathlib import Path

import numpy as np

from benchmarks.small_tasks import Task
from rl_core.experiments.references.runs import Evaluation, ReferenceRun, read_references
from scripts.results_page import (
    atari_5_table,
    default_table,
    page,
    preset_table,
    published_table,
    without_a_curve,
)


def reference(returns, seed=1, flags="--flagfile=a.flags", env="CartPole-v1", step=1000, evaluation=None):
    """Has a budget of three steps, and makes `100 × seed` frames each second."""
    frames = step * np.arange(1.0, len(returns) + 1)
    notes = f"python -m launchers.impala {flags} --seed={seed}", "abc1234", "1 core", env, 3 * step, {}
    evaluation = evaluation and Evaluation(evaluation, 1, 30)
    return ReferenceRun(*notes, evaluation, frames, frames / (100 * seed), np.array(returns, float))


def cells(table):
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]


def test_the_results_page_is_up_to_date():
    assert Path("docs/results.md").read_text(encoding="utf-8") == page(read_references()), "Run: make docs"


def test_a_presets_row_has_each_seed_and_marks_an_unfinished_one():
    seeds = [reference([9, 475, 400], evaluation=1234.5678), reference([-3, -2.5], seed=2)]
    assert cells(preset_table([seeds])) == [
        [
            *("`a.flags`", "CartPole-v1", "3k / **2k of 3k**", "1 / 2", "400 / −2.5", "1,235 / Not run"),
            *("475: 2k / never", "20 seconds on 1 core"),
        ]
    ]


def test_a_run_stands_only_beside_scores_of_its_own_budget():
    at_1m, at_500k = (reference([1, 2], env="Hopper-v5", step=step) for step in (500_000, 250_000))
    (row,) = cells(published_table([[at_1m], [at_500k]]))
    assert (row[2], row[-1]) == ("1M", "SB3's tuned PPO on v3: 2,410 (DLR-RM/rl-baselines3-zoo)")


def test_the_atari_5_median_is_of_human_normalised_scores_and_needs_all_five_games():
    scores = {"BattleZone": 2360, "DoubleDunk": -12, "NameThisGame": 8049, "Phoenix": 4002, "Qbert": 26_746}

    def seeds(game, score, flagfile="atari_fast.flags"):
        return [reference([0] * 3, 1, f"--flagfile={flagfile}", f"ALE/{game}-v5", evaluation=score)]

    games = [seeds(*pair) for pair in scores.items()]
    rows = cells(atari_5_table([*games, seeds("Pong", 21), seeds("Qbert", 1, "atari.flags")]))
    assert [row[4] for row in rows] == ["0%", "300%", "100%", "50%", "200%", "**100%**"]
    assert [row[5] for row in rows] == ["31%", "830%", "65%", "498%", "141%", "**141%**"]
    assert len(cells(atari_5_table(games[:4]))) == 4


def test_a_default_recipes_cell_has_the_median_of_the_runs_with_just_the_tasks_flags():
    flags = "--flagfile=default.flags --env=Toy-v0 --total_frames=3000"
    seeds = [reference([0] * 3, seed, flags, evaluation=score) for seed, score in [(1, 9), (2, 1), (3, 2)]]
    other = [reference([0] * 3, 4, f"{flags} --action_masks", evaluation=100)]
    assert cells(default_table([seeds, other], {"toy": Task("Toy-v0", 3000, 1)})) == [
        ["Toy-v0", "3k", "Not run", "2 (1 to 9) in 15 s", "Not run", "Not run"]
    ]


def test_a_curve_counts_only_for_its_own_launchers_flagfile():
    missing = without_a_curve([[reference([1], flags="--flagfile=pong.flags")]])
    assert "acer/pong.flags" in missing and "impala/pong.flags" not in missing
