"""The thesis's analysis of samplers and buffer sizes, for runs that differ in either."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rl_core.experiments.report.groups import Group
from rl_core.experiments.report.page import Section, Table
from rl_core.experiments.report.panels import row_figure
from rl_core.experiments.report.regression import MODELS, Effects, Fit, Points, samplers_in
from rl_core.experiments.report.runs import RunData
from rl_core.experiments.report.scoring import RETURN
from rl_core.experiments.report.series import AXES

_FACTORS = ("sampler", "buffer_rollouts")
# These values make a sampler count as another, whose name has the suffix.
_VARIANTS = {"room_weighting": ("equal", "_equal"), "minibatch_sampling": ("advantage", "+advantage")}
_POINTS_PER_RUN, _MOST_STUDIES, _LEVEL = 100, 4, 0.05
_HEADER = ["estimate", "error (thesis)", "p (thesis)", "error (by run)", "p (by run)"]
_NOTES = (
    "Model 1 has the sampler, the buffer size M as a category, and log x. Model 2 adds their interaction. "
    "Model 3 has M as a number, and cubic polynomials of M and x. Terms that the others determine are "
    "left out.",
    "The thesis counts every point on a curve as independent, so its errors shrink with the number of "
    "points. Errors clustered by run (CR2) count each run once, and are the ones to trust. They are missing "
    "where a single seed decides an estimate, or the seeds do not differ. No p is corrected for the number "
    "of terms. Time enters in hours, which bears only on the constant.",
)


def study_sections(groups: Sequence[Group]) -> Iterator[Section]:
    """Yields the regression sections for each combination of the other settings that differ."""
    studies = collections.defaultdict(list)
    for group in groups:
        sampler, size = map(group.runs[0].settings.get, _FACTORS)
        if isinstance(sampler, str) and isinstance(size, int | float):
            studies[group.without(*_FACTORS, *_VARIANTS)].append(group)
    compared = [(rest, members) for rest, members in studies.items() if len(members) > 1]
    for number, (rest, members) in enumerate(compared[:_MOST_STUDIES], start=1):
        runs = [run for group in members for run in group.runs]
        metric = runs[0].scoring.metric
        if metric == RETURN and any("rooms" in run.last for run in runs):
            metric = "rooms"
        for axis in AXES:
            if (points := _points(runs, metric, axis)) is not None:
                name = f"regression_{axis}" + (f"_{number}" if number > 1 else "")
                title = f"Regression of {metric} on {'time' if axis == 'hours' else axis}"
                title += f": {rest}" if rest else ""
                section = _section(title, name, points, metric)
                section.notes[:0] = _NOTES if (number, axis) == (1, AXES[0]) else []
                if number == _MOST_STUDIES < len(compared):
                    section.notes.append(f"Only {number} of {len(compared)} such studies are shown.")
                yield section


def _sampler_name(run: RunData) -> str:
    suffixes = [suffix for name, (value, suffix) in _VARIANTS.items() if run.settings.get(name) == value]
    return "".join([str(run.settings["sampler"]), *suffixes])


def _points(runs: Sequence[RunData], metric: str, axis: str) -> Points | None:
    """Samples every run's curve at the same values of x, as far as the run goes."""
    curves = [
        (run, getattr(one, axis), one.values) for run in runs if len((one := run.series(metric)).values) > 1
    ]
    if not curves:
        return None
    step = np.median([x[-1] for _, x, _ in curves]) / _POINTS_PER_RUN
    columns = []
    for index, (run, x, y) in enumerate(curves):
        grid = step * np.arange(max(1, np.ceil(x[0] / step)), int(x[-1] / step) + 1)
        factors = index, _sampler_name(run), run.settings["buffer_rollouts"]
        constants = [np.full(len(grid), value) for value in factors]
        columns.append((*constants, grid, np.interp(grid, x, y)))
    points = Points(*map(np.concatenate, zip(*columns, strict=True)))
    cells = set(zip(points.sampler.tolist(), points.size.tolist(), strict=True))
    return points if len(cells) > 1 and len(points.y) >= _POINTS_PER_RUN and np.ptp(points.y) else None


def _section(title: str, name: str, points: Points, metric: str) -> Section:
    fits = {model: Fit(points, model) for model in MODELS}
    coefficients = {model: fit.coefficients() for model, fit in fits.items()}
    baseline, cells, effects = _cell_effects(fits[2], points)
    quality = ", ".join(f"{fit.result.rsquared:.3f}" for fit in fits.values())
    plain, by_run = ((errors.p < _LEVEL).sum() for errors in (effects.independent, effects.clustered))
    note = (
        f"{len(points.y):,} points from {len(np.unique(points.run))} runs. R² of the three models: "
        f"{quality}. In model 2, {plain} of {len(cells)} combinations differ from {baseline} at "
        f"p < {_LEVEL} with the thesis's errors, and {by_run} with errors by run."
    )
    by_cell, (axes,) = row_figure(cells, [f"{metric} against {baseline}, model 2"])
    _draw_effects(axes, np.arange(len(cells)), effects, np.arange(len(cells)))
    by_cell.legend(loc="outside lower right", ncols=2, frameon=False)
    rows = [
        (m, term, *row)
        for m in MODELS
        for term, row in zip(fits[m].terms, _rows(coefficients[m]), strict=True)
    ]
    cell_rows = [(cell, *row) for cell, row in zip(cells, _rows(effects), strict=True)]
    return Section(
        title,
        [note],
        {f"{name}_effects": by_cell, f"{name}_coefficients": _draw_coefficients(fits, coefficients)},
        [
            Table(f"{name}_effects", ["combination", *_HEADER], cell_rows, f"Against {baseline}", "folded"),
            Table(name, ["model", "term", *_HEADER], rows, "All coefficients", "folded"),
        ],
    )


def _cell_effects(fit: Fit, points: Points) -> tuple[str, list[str], Effects]:
    """Returns each combination's main effects and interaction together: the thesis's Figures 9 and 11."""
    rows = {}
    for sampler in samplers_in(points):
        for size in np.unique(points.size[points.sampler == sampler]):
            first = np.flatnonzero((points.sampler == sampler) & (points.size == size))[0]
            rows[f"{sampler}, M={size}"] = fit.design[first] * [term != "log x" for term in fit.terms]
    baseline, *cells = rows
    return baseline, cells, fit.effects(np.array([rows[cell] - rows[baseline] for cell in cells]))


def _rows(effects: Effects) -> list[list[float]]:
    return np.column_stack([effects.value, *effects.independent[:2], *effects.clustered[:2]]).tolist()


def _draw_coefficients(fits: dict[int, Fit], coefficients: dict[int, Effects]) -> Figure:
    """Plots each model's coefficients.

    The constant and the polynomials are on other scales, so only the table has them.
    """
    every = dict.fromkeys(term for fit in fits.values() for term in fit.terms)
    terms = [term for term in every if not term.startswith(("constant", "poly"))]
    figure, panels = row_figure(terms, [f"model {model}" for model in fits])
    figure.set_figwidth(11.5)
    for axes, (model, fit) in zip(panels, fits.items(), strict=True):
        shown = [term for term in fit.terms if term in terms]
        places, indices = (np.array([names.index(t) for t in shown]) for names in (terms, fit.terms))
        _draw_effects(axes, places, coefficients[model], indices)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower right", ncols=2, frameon=False)
    return figure


def _draw_effects(axes: Axes, places: np.ndarray, effects: Effects, indices: np.ndarray) -> None:
    axes.axvline(0, color="0.3", linewidth=0.8)
    for shift, inference, colour, label in [
        (-0.17, effects.independent, "C1", "95%, points independent (the thesis)"),
        (0.17, effects.clustered, "C0", "95%, clustered by run"),
    ]:
        value, margin = effects.value[indices], inference.margin[indices]
        axes.errorbar(value, places + shift, xerr=margin, fmt=".", color=colour, label=label)
