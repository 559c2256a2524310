"""Draws the docs' figures from run folders.

python -m benchmarks.plot curves.png Pong=runs/pong CartPole=runs/cartpole
python -m benchmarks.plot ratios.png 0=runs/ratio-0 4=runs/ratio-4 --threshold=475 --label="replay ratio"
"""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.curves import WINDOW, Curve, median_curve, read_curve, seed_folders

_PANELS_PER_ROW = 3
_SCORE = f"mean of the last {WINDOW} episodes"


def draw_curves(groups: dict[str, list[Curve]]) -> Figure:
    """A panel for each group, with a line for each seed."""
    rows = math.ceil(len(groups) / _PANELS_PER_ROW)
    columns = math.ceil(len(groups) / rows)
    figure = Figure((3.8 * columns, 3 * rows), layout="constrained")
    for index, (title, curves) in enumerate(groups.items(), start=1):
        axes = figure.add_subplot(rows, columns, index, title=title, xlabel="frames", ylabel=_SCORE)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for curve in curves:
            axes.plot(curve.frames, curve.score, linewidth=1)
    return figure


def draw_comparison(groups: dict[str, list[Curve]], threshold: float, label: str) -> Figure:
    """Median curves, and each seed's frames to `threshold`. A cross marks a run that ended short of it."""
    figure = Figure((9, 3.4), layout="constrained")
    medians = figure.add_subplot(1, 2, 1, xlabel="frames", ylabel=_SCORE, title="median over seeds")
    costs = figure.add_subplot(1, 2, 2, xlabel=label, ylabel=f"frames to {threshold:g}", title="each seed")
    for position, (name, curves) in enumerate(groups.items()):
        medians.plot(*median_curve(curves), f"C{position}", label=name)
        for offset, curve in zip(np.linspace(-0.15, 0.15, len(curves)), curves, strict=True):
            index = curve.first_at(threshold)
            needed, marker = (curve.frames[-1], "x") if index is None else (curve.frames[index], "o")
            costs.plot(position + offset, needed, f"C{position}{marker}")
    medians.legend(title=label)
    costs.set_xticks(range(len(groups)), list(groups))
    costs.set_ylim(bottom=0)
    for axis in (medians.xaxis, costs.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("groups", nargs="+", metavar="NAME=FOLDER")
    parser.add_argument("--threshold", type=float, help="Compare the groups by their frames to this score.")
    parser.add_argument("--label", default="", help="What the groups differ in.")
    arguments = parser.parse_args()
    folders = dict(group.split("=", 1) for group in arguments.groups)
    groups = {
        name: [read_curve(run) for run in seed_folders(Path(folder))] for name, folder in folders.items()
    }
    is_comparison = arguments.threshold is not None
    figure = (
        draw_comparison(groups, arguments.threshold, arguments.label)
        if is_comparison
        else draw_curves(groups)
    )
    figure.savefig(arguments.output, dpi=100)


if __name__ == "__main__":
    main()
