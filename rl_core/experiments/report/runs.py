"""Finds runs, and reads as much of their logs as a report can show."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from rl_core.errors import InputError
from rl_core.experiments.report.scoring import (
    DEFAULT_SCORING,
    EVALUATION,
    RETURN,
    Score,
    Scoring,
    episode_scores,
    evaluation_score,
    logged_score,
    mean_score,
)
from rl_core.experiments.report.series import POINTS, Series, Source, series_of
from rl_core.storage.folder import EPISODES, EVALUATIONS, METRICS
from rl_core.storage.log_reading import is_number, sample_lines
from rl_core.storage.population import PBT
from rl_core.storage.record import read_record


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
    changes: list[dict[str, Any]]
    """For each resume with other settings: its `frames`, and their values `before`."""
    scoring: Scoring
    metrics: list[dict[str, Any]] = field(default_factory=list)
    """Evenly spaced lines, and the last."""
    curves: dict[str, Series] = field(default_factory=dict)
    """Those of `return`, `evaluation` and the metric that it is scored by."""
    source: Source | None = None
    """The log of that metric. A population has none of its own."""
    final: Score | None = None
    task_scores: dict[str, Score] = field(default_factory=dict)
    """In a run of several tasks that is scored by `return`."""

    @property
    def last(self) -> dict[str, Any]:
        return self.metrics[-1] if self.metrics else {"frames": 0, "seconds": 0.0}

    @property
    def reached_goal(self) -> bool:
        """Whether --stop_at_return ended it."""
        return bool(self.last.get("reached_goal"))

    @property
    def is_finished(self) -> bool:
        return self.reached_goal or self.last["frames"] >= self.settings.get("total_frames", 0)

    @property
    def score(self) -> float | None:
        return self.final.value if self.final else None

    @property
    def tasks(self) -> list[str]:
        """Its tasks that have ended an episode, if it has several."""
        scored = [name for name, value in self.last.items() if value is not None]
        return [name.removeprefix("return/") for name in scored if name.startswith("return/")]

    def series(self, metric: str) -> Series:
        return self.curves[metric] if metric in self.curves else series_of(self.metrics, metric)

    def first_reaching(self, threshold: float) -> tuple[float, float] | None:
        """Returns the frames and hours at which the smoothed metric first reached `threshold`.

        It reads the whole log up to there, and not a sample.
        """
        return (self.source or self.series(self.scoring.metric)).first_reaching(threshold)


def load_runs(roots: Sequence[Path], scoring: Scoring = DEFAULT_SCORING) -> tuple[list[RunData], list[str]]:
    """Returns the runs in and below `roots`, and why any could not be read."""
    folders = list(dict.fromkeys(folder for root in roots for folder in _run_folders(root)))
    if not folders:
        raise InputError(f"{roots[0]} holds no run. Pass a --run_dir, a --sweep_dir, or a folder of them.")
    top = Path(os.path.commonpath([folder.parent for folder in folders]))
    runs, problems = [], []
    for folder in folders:
        try:
            runs.append(_load(folder, str(folder.relative_to(top)), scoring))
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


def _load(folder: Path, name: str, scoring: Scoring) -> RunData:
    record = read_record(folder)
    settings = _hashable(record.values) | {"algorithm": record.algorithm}
    hardware = f"{record.hardware.get('cpus', '?')} × {record.hardware.get('cpu', 'unknown')}"
    hardware += "".join(f", {gpu}" for gpu in record.hardware.get("gpus", []))
    try:
        changes = [{"frames": int(c["frames"]), "before": _hashable(c["before"])} for c in record.changes]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The changes in {folder / 'run.json'} cannot be read ({error!r}). Restore it from a copy."
        ) from error
    run = RunData(name, folder, settings, hardware, changes, scoring)
    if record.algorithm == PBT:
        paths = sorted(folder.glob("members/*/run.json"))
        return _as_median_member(run, [_load(path.parent, name, scoring) for path in paths])
    lines = [line for (line,) in sample_lines(folder / METRICS, POINTS, 1)]
    metrics = [line for line in lines if is_number(line.get("frames")) and is_number(line.get("seconds"))]
    return _with_final_score(_with_curves(replace(run, metrics=metrics)))


def _hashable(values: dict[str, Any]) -> dict[str, Any]:
    """Returns settings in forms that can be keys. A user's algorithm may store any JSON."""

    def frozen(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(frozen, value))
        return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value

    return {name: frozen(value) for name, value in values.items()}


def _with_curves(run: RunData) -> RunData:
    metric, _, smoothing = run.scoring
    widths = {metric: 1, EVALUATION: 1, RETURN: run.settings.get("score_window", 1)}
    widths |= {metric: smoothing} if smoothing else {}
    returns = Source(run.folder / EPISODES, "return", widths[RETURN])
    # In a mean over the episodes of several tasks, those with short episodes would fill the window.
    if run.tasks or not len((curve := returns.sampled_curve()).values):
        returns, curve = Source(run.folder / METRICS, "recent_return"), run.series("recent_return")
    others = {EVALUATION: Source(run.folder / EVALUATIONS, "mean_return", widths[EVALUATION])}
    if not run.scoring.is_return:
        others[metric] = Source(run.folder / METRICS, metric, widths[metric])
    curves = {RETURN: curve} | {name: source.curve() for name, source in others.items()}
    return replace(run, curves=curves, source=others.get(metric, returns))


def _with_final_score(run: RunData) -> RunData:
    metric, window, _ = run.scoring
    if metric == EVALUATION:
        return replace(run, final=evaluation_score(run.folder / EVALUATIONS, window))
    if metric != RETURN:
        return replace(run, final=logged_score(run.folder / METRICS, metric, window))
    scores = episode_scores(run.folder / EPISODES, window, run.settings.get("score_window", 1), run.tasks)
    if not scores:  # Without its log of episodes, a run still has the means that it logged.
        logged = {task: Score(run.last[f"return/{task}"]) for task in run.tasks}
        return replace(run, final=logged_score(run.folder / METRICS, "recent_return", 1), task_scores=logged)
    return replace(run, final=mean_score(list(scores.values())), task_scores=scores if run.tasks else {})


def _as_median_member(population: RunData, members: list[RunData]) -> RunData:
    if not (played := [member for member in members if member.metrics and len(member.series(RETURN).values)]):
        return population
    frames = np.linspace(0, min(member.last["frames"] for member in played), POINTS + 1)[1:]
    curves = {name: _median_curve([m.curves[name] for m in played], frames) for name in played[0].curves}
    scored = sorted((member for member in played if member.final), key=lambda member: member.score or 0)
    middle = (scored or played)[len(scored) // 2]
    final = middle.final and middle.final._replace(value=float(np.median([m.score or 0 for m in scored])))
    return replace(
        population, metrics=middle.metrics, curves=curves, final=final, task_scores=middle.task_scores
    )


def _median_curve(curves: list[Series], frames: np.ndarray) -> Series:
    if not (known := [curve for curve in curves if len(curve.values)]):
        return curves[0]
    frames = frames[frames >= min(frames[-1], *(curve.frames[0] for curve in known))]
    hours, values = (
        np.median([np.interp(frames, curve.frames, getattr(curve, name)) for curve in known], axis=0)
        for name in ("hours", "values")
    )
    return Series(frames, hours, values)
