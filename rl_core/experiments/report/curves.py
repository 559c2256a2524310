"""Curves against frames and against time, with bands over seeds."""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rl_core.experiments.report.durations import SECONDS_IN, fitting_unit
from rl_core.experiments.report.groups import Group, has_spread
from rl_core.experiments.report.intervals import band
from rl_core.experiments.report.page import Section, Table
from rl_core.experiments.report.panels import by_env, label_axis, panel_grid, shorten
from rl_core.experiments.report.scoring import Scoring
from rl_core.experiments.report.series import AXES

_POINTS, _MOST_LINES_TOGETHER, _MOST_IN_LEGEND = 100, 6, 20
_HOW_TO_READ = (
    "A line is the mean over seeds, and its band a 95% bootstrap interval. A single seed gets no interval, "
    "nor do seeds that agree exactly. Where some of a group's runs have ended, the line is dotted and has no "
    "band."
)

Backdrop = Callable[[Axes, Sequence[Group]], None]
"""Adds to a panel against frames, once the curves of its groups are drawn."""


class MeanCurve(NamedTuple):
    """Holds a metric's mean over runs, its interval, and the number of runs at each point."""

    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    runs: np.ndarray


def mean_curve(group: Group, metric: str, axis: str) -> MeanCurve | None:
    """Averages `metric` over a group's runs on a common grid. Returns None if no run logged it."""
    pairs = [(run, series) for run in group.runs if len((series := run.series(metric)).values)]
    if not pairs:
        return None
    xs = [getattr(series, axis) for _, series in pairs]
    # A run's last score stands until its log ends.
    ends = [
        max(x[-1], run.last["frames"] if axis == "frames" else run.last["seconds"] / 3600)
        for x, (run, _) in zip(xs, pairs, strict=True)
    ]
    if axis == "frames":  # Finished runs overshoot their budget by a few frames each, or stop at their goal.
        ends = [max(ends) if run.is_finished else end for end, (run, _) in zip(ends, pairs, strict=True)]
    grid = np.unique(np.linspace(max(x[0] for x in xs), max(ends), _POINTS))
    values = np.array([np.interp(grid, x, series.values) for x, (_, series) in zip(xs, pairs, strict=True)])
    covered = grid <= np.array(ends)[:, None]
    has_band = covered.all(axis=0) & has_spread(run for run, _ in pairs)
    low, high = np.where(has_band, band(values), np.nan)
    return MeanCurve(
        grid, (values * covered).sum(axis=0) / covered.sum(axis=0), low, high, covered.sum(axis=0)
    )


def curve_section(
    title: str,
    note: str,
    groups: Sequence[Group],
    metric: str,
    name: str | None = None,
    backdrop: Backdrop | None = None,
) -> Section | None:
    """Returns the plots of `metric` against frames and time, or None if no run logged it.

    Its files are called after `name`, or else after the metric.
    """
    name = name or metric
    section, rows = Section(title, [f"{note} {_HOW_TO_READ}"]), []
    for axis in AXES:
        curves = [(group, curve) for group in groups if (curve := mean_curve(group, metric, axis))]
        if not curves:
            return None
        section.figures[f"{name}_by_{axis}"] = draw_curves(curves, metric, axis, backdrop)
        for group, curve in curves:
            rows += [(group.label, axis, *point) for point in zip(*(a.tolist() for a in curve), strict=True)]
    header = ["group", "axis", "x", "mean", "low", "high", "runs"]
    section.tables.append(Table(f"{name}_curves", header, rows, shown="no"))
    return section


def draw_curves(
    curves: list[tuple[Group, MeanCurve]], metric: str, axis: str, backdrop: Backdrop | None = None
) -> Figure:
    """Plots the groups' curves.

    Each environment has its own panels. A crowded one is split by all its settings but one.
    """
    environments = by_env([group for group, _ in curves])
    factors = [name for name in curves[0][0].factors if name != "env"]
    is_crowded = max(map(len, environments.values())) > _MOST_LINES_TOGETHER
    coloured = [_best_to_colour([group for group, _ in curves], factors)] if is_crowded else factors
    lines = collections.defaultdict(list)
    for group, curve in curves:
        title = ", ".join(filter(None, [group.env, group.without("env", *coloured)]))
        lines[title].append((group.without("env", *set(factors) - set(coloured)), curve, group))
    names = list(dict.fromkeys(name for panel in lines.values() for name, _, _ in panel))
    shades = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(names)))
    colours = {name: f"C{index}" if len(names) <= 10 else shades[index] for index, name in enumerate(names)}

    figure, panels = panel_grid(list(lines), share_y=len(environments) == 1)
    for axes, panel in zip(panels, lines.values(), strict=False):
        unit, scale = axis, 1.0
        if axis == "hours":
            unit = fitting_unit(SECONDS_IN[axis] * max(curve.x[-1] for _, curve, _ in panel))
            scale = SECONDS_IN[axis] / SECONDS_IN[unit]
        for name, curve, _ in panel:
            x, has_all_runs = scale * curve.x, curve.runs == curve.runs[0]
            marker = "o" if len(x) == 1 else ""
            axes.plot(x, curve.mean, ":", color=colours[name], linewidth=1)
            axes.plot(x[has_all_runs], curve.mean[has_all_runs], color=colours[name], marker=marker)
            axes.fill_between(x, curve.low, curve.high, color=colours[name], alpha=0.15, linewidth=0)
        if backdrop and axis == "frames":
            backdrop(axes, [group for _, _, group in panel])
        axes.set_ylabel(shorten(Scoring(metric).label, 40))
        label_axis(axes, unit)
    if names != [""]:
        listed = names[:: -(-len(names) // _MOST_IN_LEGEND)]
        handles = [Line2D([], [], color=colours[name]) for name in listed]
        columns = max(1, int(figure.get_figwidth() * 10) // (min(60, max(map(len, listed))) + 8))
        labels = [shorten(name, 60) for name in listed]
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _best_to_colour(groups: Sequence[Group], factors: Sequence[str]) -> str:
    """Returns the setting to tell apart by colour.

    Numbers suit colours better than names do. Failing that, the setting with the most values.
    """

    def merit(name: str) -> tuple[bool, bool, int]:
        values = {group.factors[name] for group in groups}
        return len(values) > 2, all(isinstance(value, int | float) for value in values), len(values)

    return max(factors, key=merit)
