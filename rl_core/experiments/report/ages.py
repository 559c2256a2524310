"""Heat maps of the ages in the predictor's buffer: the thesis's Figure 12."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from rl_core.experiments.report.groups import Group
from rl_core.experiments.report.page import Section, Table
from rl_core.experiments.report.panels import label_axis, panel_grid

_COLUMNS, _MOST_TICKS = 50, 8
_KINDS = {"stored_age": "share of stored frames", "drawn_age": "share of drawn frames"}
_NOTE = (
    "The share of frames in each bin of age, in rollouts, averaged over seeds: first those in the buffer, "
    "then those drawn from it. Bins widen with age. Groups whose buffer holds one age only are left out."
)
HeatMap = tuple[list[str], np.ndarray, np.ndarray]


def age_section(groups: Sequence[Group]) -> Section | None:
    """Returns the heat maps of buffer ages, or None if no group has more than one age."""
    section, rows = Section("Ages in the buffer", [_NOTE]), []
    for kind, meaning in _KINDS.items():
        if not (maps := {group.label: found for group in groups if (found := _heat_map(group, kind))}):
            continue
        section.figures[kind] = _draw(maps, meaning)
        for label, (bins, frames, shares) in maps.items():
            for age, row in zip(bins, shares.tolist(), strict=True):
                rows += [
                    (label, kind, f"age {age}", *pair) for pair in zip(frames.tolist(), row, strict=True)
                ]
    section.tables.append(Table("ages", ["group", "kind", "bin", "frames", "share"], rows, shown="no"))
    return section if rows else None


def _heat_map(group: Group, kind: str) -> HeatMap | None:
    bins = [name for name in group.runs[0].last if re.fullmatch(rf"{kind}/\d+[-+]?\d*", name)]
    runs = [run for run in group.runs if all(len(run.series(name).values) for name in bins[:1] + bins[-1:])]
    if len(bins) < 2 or not runs:
        return None
    frames = np.linspace(0, min(run.last["frames"] for run in runs), _COLUMNS + 1)[1:]
    series = [[run.series(name) for name in bins] for run in runs]
    shares = np.mean([[np.interp(frames, one.frames, one.values) for one in own] for own in series], axis=0)
    if (used := np.flatnonzero(shares.max(axis=1)).max(initial=0) + 1) < 2:
        return None
    return [name.partition("/")[2] for name in bins[:used]], frames, shares[:used]


def _draw(maps: dict[str, HeatMap], meaning: str) -> Figure:
    figure, panels = panel_grid(list(maps))
    for axes, (bins, frames, shares) in zip(panels, maps.values(), strict=False):
        extent = (0, frames[-1], -0.5, len(bins) - 0.5)
        image = axes.imshow(
            shares,
            "magma_r",
            PowerNorm(0.5, 0, 1),
            aspect="auto",
            interpolation="nearest",
            origin="lower",
            extent=extent,
        )
        step = -(-len(bins) // _MOST_TICKS)
        axes.set_yticks(range(0, len(bins), step), bins[::step])
        axes.set_ylabel("age")
        label_axis(axes, "frames")
    figure.colorbar(image, ax=panels, label=meaning, shrink=min(1, 4 / figure.get_figheight()))
    return figure
