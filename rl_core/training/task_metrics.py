"""Keeps each task's frames and recent returns, in a run that has several."""

import statistics
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rl_core.environments.atari.scores import fitness, human_normalised_summary
from rl_core.environments.specs import EnvironmentSpec
from rl_core.storage.checkpoints import Progress
from rl_core.trajectory import Unroll, to_transitions


class TaskMetrics:
    """Tracks each task's frames and recent returns, with its totals in `progress`."""

    def __init__(self, progress: Progress, spec: EnvironmentSpec, score_window: int) -> None:
        self._progress, self._spec, self._score_window = progress, spec, score_window

    @property
    def score(self) -> float | None:
        """The fitness over all tasks, or None until every task has ended an episode."""
        means = self._means()
        return fitness(means) if len(means) == len(self._spec.tasks) else None

    def count(self, unroll: Unroll, episodes: Iterable[Mapping[str, Any]]) -> None:
        tasks, frames, returns = self._spec.tasks, self._progress.task_frames, self._progress.task_returns
        steps = np.bincount(unroll.task_id, to_transitions(unroll).valid.sum(axis=0), minlength=len(tasks))
        for task, count in zip(tasks, steps, strict=True):
            frames[task] = frames.get(task, 0) + int(count) * self._spec.frames_per_step
        for episode in episodes:
            task = episode["env"]
            returns[task] = [*returns.get(task, []), episode["return"]][-self._score_window :]

    def metrics(self) -> dict[str, float | None]:
        means = self._means()
        # Each task counts alike, or those with short episodes would fill the window.
        metrics: dict[str, float | None] = {
            "recent_return": statistics.fmean(means.values()) if means else None
        }
        if self.score is not None:
            metrics |= {f"human_normalised/{name}": x for name, x in human_normalised_summary(means).items()}
        metrics |= {f"return/{task}": means.get(task) for task in self._spec.tasks}
        return metrics | {f"task_frames/{task}": count for task, count in self._progress.task_frames.items()}

    def _means(self) -> dict[str, float]:
        return {task: statistics.fmean(returns) for task, returns in self._progress.task_returns.items()}
