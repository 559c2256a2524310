"""Repeats the shape of the IMPALA paper's Table 2 and Figure E.1 on small tasks. Run it again to resume.

python -m benchmarks.ablations runs/ablations
"""

import argparse
import contextlib
import io
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

import impala_tf
from benchmarks.curves import Curve, median_curve, read_curve, seed_folders
from rl_core.machine import allotted_cpus

CORRECTIONS = ("vtrace", "one_step", "epsilon", "none")
SEEDS, LAGS = range(1, 6), (0, 10, 100, 500)

_PAPERS_LAMBDA = {"vtrace_lambda": 1.0}
_TASKS = {"cartpole": {"env": "CartPole-v1"}, "pendulum": {"env": "Pendulum-v1"}}
# Half of each batch is replayed, from a table that never has to drop anything.
_REPLAY = {"fresh": {}, "replay": {"batch_size": 16, "replayed_unrolls": 16, "replay_steps": 200_000}}
# Small batches, so that a run has three times as many updates as the longest lag.
_LAGGED = {
    "env": "CartPole-v1",
    "synchronous": True,
    "envs_per_actor": 16,
    "batch_size": 16,
    "unroll_length": 5,
}
CONDITIONS: dict[str, dict[str, Any]] = {
    **{f"{t}-{r}": {"total_frames": 200_000} | _TASKS[t] | _REPLAY[r] for t in _TASKS for r in _REPLAY},
    **{
        f"lag-{lag}": _LAGGED | {"total_frames": 120_000, "learning_rate": 0.001, "policy_lag": lag}
        for lag in LAGS
    },
}


def train(folder: Path, settings: dict[str, Any]) -> None:
    if not (folder / "export").exists():
        with contextlib.redirect_stdout(io.StringIO()):
            impala_tf.train(run_dir=folder, **settings)


def draw_lags(curves: dict[tuple[str, str], list[Curve]]) -> Figure:
    figure = Figure((12, 3.2), layout="constrained")
    figure.supylabel("return, median over seeds", fontsize="medium")
    for axes, correction in zip(figure.subplots(1, len(CORRECTIONS), sharey=True), CORRECTIONS, strict=True):
        for lag in LAGS:
            axes.plot(*median_curve(curves[f"lag-{lag}", correction]), label=str(lag))
        axes.set(title=correction, xlabel="frames")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.axes[0].legend(title="policy lag")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=allotted_cpus())
    arguments = parser.parse_args()
    cells = {(name, c): arguments.folder / name / c for name in CONDITIONS for c in CORRECTIONS}
    runs = {
        folder / f"seed-{seed}": CONDITIONS[name] | {"correction": correction, "seed": seed} | _PAPERS_LAMBDA
        for seed in SEEDS
        for (name, correction), folder in cells.items()
    }
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(train, runs, runs.values()))

    curves = {cell: [read_curve(run) for run in seed_folders(folder)] for cell, folder in cells.items()}
    print(f"| | {' | '.join(CORRECTIONS)} |")
    for name in CONDITIONS:
        finals = [[curve.score[-1] for curve in curves[name, correction]] for correction in CORRECTIONS]
        print(
            f"| {name} | {' | '.join(f'{np.mean(x):.0f} ({min(x):.0f} to {max(x):.0f})' for x in finals)} |"
        )
    draw_lags(curves).savefig(arguments.folder / "policy_lag.png", dpi=100)


if __name__ == "__main__":
    main()
