"""Trains PPO with forward error and with disagreement in a maze with a noisy TV, and draws what they do.

python -m benchmarks.noisy_tv runs/noisy_tv noisy_tv.png

Other flags go to the sweep.
"""

import argparse
import itertools
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.curves import seed_folders
from rl_core.storage.log_reading import numbers_in, read_lines

_BONUSES = ("dynamics", "disagreement")
_SWEEP = (
    *("--algorithm=rnd", "--base=default.flags", f"--vary=bonus={','.join(_BONUSES)}", "--log_seconds=0"),
    *("--env=benchmarks.maze:Maze", "--vary=env_kwargs.television=true,false", "--log_info=at_television"),
    *("--total_frames=100k", "--seed=11", "--seeds=3"),
)
_PANELS = {
    "bonus_raw": "bonus before scaling",
    "info/at_television": "share of steps at the TV",
    "recent_return": "return",
}


def draw(folder: Path) -> Figure:
    """Draws a panel for each metric, with a line for each run. Runs without the TV are faint."""
    figure = Figure((3.8 * len(_PANELS), 3), layout="constrained")
    panels = figure.subplots(1, len(_PANELS))
    for (index, bonus), has_television in itertools.product(enumerate(_BONUSES), (True, False)):
        style = {"color": f"C{index}", "alpha": 1 if has_television else 0.3, "linewidth": 1}
        for run in seed_folders(folder / f"bonus={bonus},env_kwargs.television={has_television}".lower()):
            frames, *curves = numbers_in(list(read_lines(run / "metrics.jsonl")), "frames", *_PANELS)
            for axes, curve in zip(panels, curves, strict=True):
                axes.plot(frames, curve, **style)
        panels[0].lines[-1].set_label(bonus if has_television else f"{bonus}, TV off")
    for axes, label in zip(panels, _PANELS.values(), strict=True):
        axes.set(xlabel="steps", ylabel=label)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    panels[0].set_yscale("log")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sweep_dir", type=Path)
    parser.add_argument("output", type=Path)
    arguments, flags = parser.parse_known_args()
    sweep = [sys.executable, "-m", "launchers.sweep", *_SWEEP, f"--sweep_dir={arguments.sweep_dir}", *flags]
    subprocess.run(sweep, check=True)
    draw(arguments.sweep_dir).savefig(arguments.output, dpi=100)


if __name__ == "__main__":
    main()
