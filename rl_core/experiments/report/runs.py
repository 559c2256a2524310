"""Finds runs, and reads as much of their logs as a report can show."""

import os
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rl_core.errors import InputError
from rl_core.storage.log_reading import read_lines, sample_lines
from rl_core.storage.record import read_record

_POINTS = 200
AXES = ("frames", "hours")


class Series(NamedTuple):
    """Holds a metric's values, with the frames and hours at each."""

    frames: np.ndarray
    hours: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class RunData:
    """Holds one run's settings and a sample of its logs.

    A population counts as one run, represented by its median member.
    """

    name: str
    folder: Path
    settings: dict[str, Any]
    """With `algorithm` among them."""
    hardware: str
    metrics: list[dict[str, Any]]
    """Evenly spaced lines, and the last."""
    returns: Series
    """The mean of the last `score_window` episodes."""

    @property
    def last(self) -> dict[str, Any]:
        return self.metrics[-1] if self.metrics else {"frames": 0, "seconds": 0.0}

    @property
    def is_finished(self) -> bool:
        return self.last["frames"] >= self.settings.get("total_frames", 0)

    @property
    def score(self) -> float | None:
        return float(self.returns.values[-1]) if len(self.returns.values) else None

    def series(self, metric: str) -> Series:
        return self.returns if metric == "return" else _series(self.metrics, metric)

    def first_reaching(self, threshold: float) -> tuple[float, float] | None:
        """Returns the frames and hours at which the recent mean return first reached `threshold`.

        It reads every episode.
        """
        series = self.returns
        if _is_plain(self.settings, self.metrics):
            series = _series(read_lines(self.folder / "episodes.jsonl"), "return")
            window = self.settings.get("score_window", 1)
            sums = np.cumsum(np.concatenate([[0], series.values]))
            means = (sums[window:] - sums[:-window]) / window
            series = Series(series.frames[window - 1 :], series.hours[window - 1 :], means)
        reached = np.flatnonzero(series.values >= threshold)
        return (series.frames[reached[0]], series.hours[reached[0]]) if len(reached) else None


def load_runs(roots: Sequence[Path]) -> tuple[list[RunData], list[str]]:
    """Returns the runs in and below `roots`, and why any could not be read."""
    folders = list(dict.fromkeys(folder for root in roots for folder in _run_folders(root)))
    if not folders:
        raise InputError(f"{roots[0]} holds no run. Pass a --run_dir, a --sweep_dir, or a folder of them.")
    top = Path(os.path.commonpath([folder.parent for folder in folders]))
    runs, problems = [], []
    for folder in folders:
        try:
            runs.append(_load(folder, str(folder.relative_to(top))))
        except (InputError, OSError) as error:
            problems.append(str(error))
    if not runs:
        raise InputError(problems[0])
    return runs, problems


def _run_folders(root: Path) -> Iterator[Path]:
    if not root.is_dir():
        raise InputError(f"--runs={root} is no folder. Pass a --run_dir, a --sweep_dir, or a folder of them.")
    seen = set()
    for name, children, files in os.walk(root, followlinks=True):
        real = os.path.realpath(name)
        if "run.json" in files and real not in seen:
            yield Path(name)
        is_end = "run.json" in files or real in seen
        children[:] = [] if is_end else sorted(child for child in children if not child.startswith("."))
        seen.add(real)


def _load(folder: Path, name: str) -> RunData:
    record = read_record(folder)
    settings = {key: tuple(v) if isinstance(v, list) else v for key, v in record.values.items()}
    settings = {"algorithm": record.algorithm} | settings
    hardware = f"{record.hardware.get('cpus', '?')} × {record.hardware.get('cpu', 'unknown')}"
    hardware += "".join(f", {gpu}" for gpu in record.hardware.get("gpus", []))
    if record.algorithm == "pbt":
        members = [_load(path.parent, name) for path in sorted(folder.glob("members/*/run.json"))]
        return RunData(name, folder, settings, hardware, *_median_member(members))
    blocks = sample_lines(folder / "metrics.jsonl", _POINTS, 1)
    metrics = [line for (line,) in blocks if _has_numbers(line, "frames", "seconds")]
    if not _is_plain(settings, metrics):
        return RunData(name, folder, settings, hardware, metrics, _series(metrics, "recent_return"))
    means = [
        block[-1] | {"return": statistics.fmean(scores)}
        for block in sample_lines(folder / "episodes.jsonl", _POINTS, settings.get("score_window", 1))
        if (scores := [line["return"] for line in block if _has_numbers(line, "return")])
    ]
    returns = _series(means, "return") if means else _series(metrics, "recent_return")
    return RunData(name, folder, settings, hardware, metrics, returns)


def _is_plain(settings: dict[str, Any], metrics: list[dict[str, Any]]) -> bool:
    """Returns whether the run is one agent on one task, so that its episodes can be averaged in order."""
    return settings["algorithm"] != "pbt" and not (metrics and any("return/" in key for key in metrics[-1]))


def _median_member(members: list[RunData]) -> tuple[list[dict[str, Any]], Series]:
    played = [member for member in members if member.metrics and member.score is not None]
    if not played:
        return [], _series([], "return")
    frames = np.linspace(0, min(member.last["frames"] for member in played), _POINTS + 1)[1:]
    hours, values = (
        np.median([np.interp(frames, m.returns.frames, getattr(m.returns, name)) for m in played], axis=0)
        for name in ("hours", "values")
    )
    return sorted(played, key=lambda m: m.score or 0)[len(played) // 2].metrics, Series(frames, hours, values)


def _series(lines: Iterable[dict[str, Any]], name: str) -> Series:
    names = ("frames", "seconds", name)
    rows = [[line[key] for key in names] for line in lines if _has_numbers(line, *names)]
    frames, seconds, values = np.array(rows, float).reshape(-1, 3).T
    return Series(frames, seconds / 3600, values)


def _has_numbers(line: dict[str, Any], *names: str) -> bool:
    return all(isinstance(value := line.get(name), int | float) and value - value == 0 for name in names)
