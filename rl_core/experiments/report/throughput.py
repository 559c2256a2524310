"""Frames per second, and which side waits for the other."""

import statistics
from collections.abc import Sequence

import numpy as np

from rl_core.experiments.report.groups import Group
from rl_core.experiments.report.page import Section, Table
from rl_core.experiments.report.panels import MOST_ROWS, row_figure
from rl_core.experiments.report.runs import RunData

_NOTE = (
    "Means over each whole run, without start-up, and then over seeds. The side that waits less is the "
    "bottleneck. Runs that shared a machine slowed each other."
)


def throughput_section(groups: Sequence[Group]) -> Section | None:
    """Returns the section on speed and waiting times, or None if no run has logged any."""
    rows = [
        (group.label, *map(statistics.fmean, zip(*map(_metrics, runs), strict=True)))
        for group in groups
        if (runs := [run for run in group.runs if run.last["seconds"] > 0])
    ]
    if not rows:
        return None
    figure, (speed, waits) = row_figure(
        [str(row[0]) for row in rows], ["frames/s", "share of time spent waiting"]
    )
    _, speeds, _, actors, learners = zip(*rows[:MOST_ROWS], strict=True)
    places = np.arange(len(speeds))
    speed.barh(places, speeds, 0.7, color="0.5")
    waits.barh(places - 0.18, actors, 0.36, label="actors")
    waits.barh(places + 0.18, learners, 0.36, label="learner")
    waits.set_xlim(0, 1)
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    header = ["group", "frames/s", "hours", "actors wait", "learner waits"]
    table = Table("throughput", header, rows, "The numbers", "folded", time_column="hours")
    return Section("Throughput", [_NOTE], {"throughput": figure}, [table])


def _metrics(run: RunData) -> tuple[float, ...]:
    seconds = run.last["seconds"]
    return run.last["frames"] / seconds, seconds / 3600, _wait(run, "actor"), _wait(run, "learner")


def _wait(run: RunData, side: str) -> float:
    _, hours, shares = run.series(f"{side}_wait_share")
    return float(np.diff(hours, prepend=0) @ shares / hours[-1]) if len(hours) and hours[-1] else np.nan
