"""Draws and tabulates the steps in which each run of the study bonuses.flags solved its task.

python -m launchers.sweep --flagfile=bonuses.flags --sweep_dir=runs/bonuses
python -m benchmarks.exploration runs/bonuses bonuses.png
"""

import argparse
import collections
import math
import statistics
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.tables import markdown_table
from rl_core.experiments.report.runs import RunData, load_runs


class Variant(NamedTuple):
    bonus: str
    coefficient: float


Steps = dict[Variant, dict[str, list[float]]]
"""For each variant and task, each seed's steps to the goal, which are infinite if it never got there."""


def steps_to_goal(runs: list[RunData]) -> Steps:
    """Reads the finished runs. The variants that needed the fewest steps in all come first."""
    steps: Steps = collections.defaultdict(lambda: collections.defaultdict(list))
    spent: collections.Counter[Variant] = collections.Counter()
    for run in sorted((run for run in runs if run.is_finished), key=lambda run: run.settings["seed"]):
        settings = run.settings
        variant = Variant(settings["bonus"], settings["intrinsic_coefficient"])
        if settings["bonus"] == "counts" and settings["first_visit_only"]:
            variant = variant._replace(bonus="counts, first visits")
        task = settings["env"].rpartition("MiniGrid-")[2].removesuffix("-v0")
        steps[variant][task].append(run.last["frames"] if run.reached_goal else math.inf)
        spent[variant] += run.last["frames"]
    return {variant: steps[variant] for variant in sorted(steps, key=spent.__getitem__)}


def table(steps: Steps, tasks: list[str]) -> str:
    def cell(seeds: list[float]) -> str:
        return ", ".join(f"{count / 1000:.0f}k" if math.isfinite(count) else "–" for count in seeds)

    rows = [[v.bonus, f"{v.coefficient:g}", *(cell(own[task]) for task in tasks)] for v, own in steps.items()]
    return markdown_table(["Bonus", "Coefficient", *tasks], rows)


def draw(steps: Steps, tasks: list[str], budget: int) -> Figure:
    """Draws a panel for each task, with a bar for the median seed and a mark for each."""
    figure = Figure((1.5 + 3.8 * len(tasks), 0.8 + 0.25 * len(steps)), layout="constrained")
    for axes, task in zip(figure.subplots(1, len(tasks), sharey=True, squeeze=False)[0], tasks, strict=True):
        for row, own in enumerate(steps.values()):
            median = statistics.median(own[task] or [0])
            axes.barh(row, min(median, budget), color="C0" if median <= budget else "grey", alpha=0.3)
            for index, count in enumerate(own[task]):
                height = row + 0.2 * (index - (len(own[task]) - 1) / 2)
                axes.plot(min(count, budget), height, "C0." if math.isfinite(count) else "C3x", markersize=5)
        axes.set_yticks(range(len(steps)), [variant.bonus for variant in steps])
        axes.set(title=task, xlabel="steps to solve it (×: not solved)", ylim=(len(steps) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sweep_dir", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    runs, _ = load_runs([arguments.sweep_dir])
    steps = steps_to_goal(runs)
    tasks = sorted({task for own in steps.values() for task in own})
    print(table(steps, tasks))
    draw(steps, tasks, max(run.last["frames"] for run in runs)).savefig(arguments.output, dpi=100)


if __name__ == "__main__":
    main()
