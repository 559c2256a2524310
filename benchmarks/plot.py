"""Draws the docs' figures from run folders.

python -m benchmarks.plot curves.png Pong=runs/pong CartPole=runs/cartpole
"""

import argparse
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.curves import WINDOW, Curve, read_curve, seed_folders

_PANELS_PER_ROW = 3
_SCORE = f"mean of the last {WINDOW} episodes"


def draw_curves(groups: dict[str, list[Curve]]) -> Figure:
    """Draws a panel for each group, with a line for each seed."""
    rows = math.ceil(len(groups) / _PANELS_PER_ROW)
    columns = math.ceil(len(groups) / rows)
    figure = Figure((3.8 * columns, 3 * rows), layout="constrained")
    for index, (title, curves) in enumerate(groups.items(), start=1):
        axes = figure.add_subplot(rows, columns, index, title=title, xlabel="frames", ylabel=_SCORE)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        for curve in curves:
            axes.plot(curve.frames, curve.score, linewidth=1)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("groups", nargs="+", metavar="NAME=FOLDER")
    arguments = parser.parse_args()
    folders = dict(group.split("=", 1) for group in arguments.groups)
    groups = {
        name: [read_curve(run) for run in seed_folders(Path(folder))] for name, folder in folders.items()
    }
    draw_curves(groups).savefig(arguments.output, dpi=100)


if __name__ == "__main__":
    main()
