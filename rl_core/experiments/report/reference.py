"""Sets runs beside the reference curves of their flagfiles, and beside published scores."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from rl_core.experiments.references.matching import RULE, Match, verdict
from rl_core.experiments.references.published import PublishedScore, at_nearest_budget, scores_published_for
from rl_core.experiments.report.curves import MeanCurve, draw_curves, mean_curve
from rl_core.experiments.report.groups import Group
from rl_core.experiments.report.page import Section, Table
from rl_core.experiments.report.scoring import RETURN

FindReference = Callable[[Mapping[str, Any]], Match | None]

_MOST_IN_SUMMARY = 5
_NOTE = (
    "Grey lines are this project's own runs of a packaged flagfile, one for each seed. A run is matched to "
    "them by its settings, and --reference overrides that. Dashed lines are published scores, each under a "
    f"protocol of its own, with a dot at its budget. {RULE}"
)
_HEADER = ["group", "reference", "frames", "return", "reference's lowest", "reference's highest", "verdict"]
_short = EngFormatter(sep="", places=None)


class Comparison:
    """Draws and tabulates what each group of runs can be compared with."""

    def __init__(self, groups: Sequence[Group], find: FindReference) -> None:
        self._matches = {group.label: find(group.runs[0].settings) for group in groups}
        self._curves = [
            (group, curve)
            for group in groups
            if (self._matches[group.label] or _published(group))
            and (curve := mean_curve(group, RETURN, "frames"))
        ]
        self._standings = [
            (group, match, _standing(match, curve))
            for group, curve in self._curves
            if (match := self._matches[group.label])
        ]

    def draw_behind(self, axes: Axes, groups: Sequence[Group]) -> None:
        """Adds the groups' reference curves to their panel, as far as the groups have come."""
        self._draw_references(axes, groups, axes.dataLim.x1)
        _add_legend(axes)

    def summary(self) -> list[str]:
        """Returns a sentence on each of the first few groups that have a reference."""
        return [
            f"{group.label} is compared with {match.label} (--reference chooses): {judged}. It has "
            f"{own:,.4g} at {frames:,.0f} frames, and the reference {low:,.4g}"
            + (f" to {high:,.4g}." if high > low else ".")
            + (f" It differs in {', '.join(match.differences)}." if match.differences else "")
            for group, match, (frames, own, low, high, judged) in self._standings[:_MOST_IN_SUMMARY]
        ]

    def section(self) -> Section | None:
        """Returns the whole reference curves and the published scores, or None if there are none."""
        if not self._curves:
            return None
        rows = [(g.label, m.label, *standing, ", ".join(m.differences)) for g, m, standing in self._standings]
        runs = {run.command: run for _, match, _ in self._standings for run in match.runs}
        origins = [(r.command, r.commit, r.hardware, r.frames[-1], r.seconds[-1]) for r in runs.values()]
        scores = [(group.env, *score) for group, _ in self._curves for score in _published(group)]
        tables = [
            Table("reference", [*_HEADER, "settings that differ"], rows),
            Table(
                "reference_runs",
                ["command", "commit", "hardware", "frames", "seconds"],
                origins,
                "How the reference curves were made",
                "folded",
                time_column="seconds",
            ),
            Table(
                "published",
                ["env", *PublishedScore._fields],
                list(dict.fromkeys(scores)),
                "Published",
                "folded",
            ),
        ]
        figure = draw_curves(self._curves, RETURN, "frames", self._draw_whole)
        title = "Reference curves and published scores"
        return Section(title, [_NOTE], {"reference": figure}, [table for table in tables if table.rows])

    def _draw_whole(self, axes: Axes, groups: Sequence[Group]) -> None:
        self._draw_references(axes, groups, np.inf)
        end = axes.dataLim.x1
        scores = list(dict.fromkeys(score for group in groups for score in _published(group)))
        for index, score in enumerate(at_nearest_budget(scores, end)):
            colour, label = f"C{9 - index}", f"{score.agent}, at {_short(score.frames or 0)}"
            axes.axhline(score.score, color=colour, linestyle="--", linewidth=1, label=label)
            if score.frames and score.frames <= end:
                axes.plot(score.frames, score.score, "o", color=colour)
        _add_legend(axes)

    def _draw_references(self, axes: Axes, groups: Sequence[Group], end: float) -> None:
        matches = {match.label: match for group in groups if (match := self._matches[group.label])}
        for (label, match), style in zip(matches.items(), ("-", "-.", ":"), strict=False):
            for index, run in enumerate(match.runs):
                shown = np.unique(np.minimum(run.frames, end)) if run.frames[0] <= end else run.frames[:0]
                returns = np.interp(shown, run.frames, run.returns)
                name = (
                    None if index else f"Reference: {match.runs[0].flagfile if len(matches) == 1 else label}"
                )
                axes.plot(shown, returns, style, color="0.72", linewidth=1, zorder=0, label=name)


def _published(group: Group) -> list[PublishedScore]:
    return scores_published_for(group.env, group.runs[0].settings.get("network"))


def _standing(match: Match, curve: MeanCurve) -> tuple[float, float, float, float, str]:
    """Compares a group with its reference at the most frames that all the runs of both have reached."""
    frames = min(curve.x[curve.runs == curve.runs[0]][-1], *(run.frames[-1] for run in match.runs))
    own = float(np.interp(frames, curve.x, curve.mean))
    theirs = [float(np.interp(frames, run.frames, run.returns)) for run in match.runs]
    return float(frames), own, min(theirs), max(theirs), verdict(match.runs, frames, own)


def _add_legend(axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small", frameon=False)
