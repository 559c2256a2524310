"""Layouts that the report's figures share."""

import collections
import math
import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rl_core.experiments.report.groups import Group

MOST_PANELS, MOST_ROWS = 24, 60

_COLUMNS, _LONGEST_NAME = 3, 100


def panel_grid(titles: Sequence[str], share_y: bool = False) -> tuple[Figure, list[Axes]]:
    """Creates a panel for each title, up to a limit that the figure then states."""
    count = min(len(titles), MOST_PANELS)
    columns = 2 if count == 4 else min(count, _COLUMNS)
    rows = math.ceil(count / columns)
    figure = Figure((7 if count == 1 else 3.9 * columns, 0.8 + 2.9 * rows), layout="constrained")
    panels: list[Axes] = []
    for index, title in enumerate(titles[:count], start=1):
        panels.append(
            figure.add_subplot(rows, columns, index, sharey=panels[0] if share_y and panels else None)
        )
        panels[-1].set_title(shorten(title, width=40), fontsize="medium")
    if count < len(titles):
        figure.suptitle(f"The first {count} of {len(titles)} panels. Report on fewer runs to see the rest.")
    return figure, panels


def row_figure(labels: Sequence[str], titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Creates panels side by side, with a row for each label, from the top down."""
    shown = [shorten(label, 60) for label in labels[:MOST_ROWS]]
    figure = Figure((4 + 3.7 * len(titles), 1.3 + 0.26 * len(shown)), layout="constrained")
    panels = list(figure.subplots(1, len(titles), sharey=True, squeeze=False)[0])
    panels[0].set_yticks(range(len(shown)), shown)
    panels[0].set_ylim(len(shown) - 0.5, -0.5)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_xlabel(shorten(title, 60))
        axes.grid(axis="x", color="0.9")
        axes.set_axisbelow(True)
    if len(shown) < len(labels):
        figure.suptitle(f"The first {len(shown)} of {len(labels)} rows. The table has them all.")
    return figure, panels


def label_axis(axes: Axes, axis: str) -> None:
    axes.set_xlabel(axis)
    axes.locator_params(axis="x", nbins=5)
    if axis == "frames":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def by_env(groups: Sequence[Group]) -> dict[str, list[Group]]:
    """Returns the groups of each environment."""
    parts = collections.defaultdict(list)
    for group in groups:
        parts[group.env].append(group)
    return parts


def shorten(text: str, length: int = _LONGEST_NAME, width: int = _LONGEST_NAME) -> str:
    """Shortens and wraps a user's name for Matplotlib, and escapes $ so that it starts no formula."""
    printable = "".join(character if character.isprintable() else "?" for character in text)
    kept = (length - 1) // 2  # From both ends, since labels often differ only in their last setting.
    short = printable if len(printable) <= length else f"{printable[:kept]}…{printable[-kept:]}"
    return textwrap.fill(short, width).replace("$", r"\$")
