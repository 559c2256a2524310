"""Turns updates into episode records and lines of metrics."""

import collections
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rl_core.environments.extras import LOGGED_PREFIX, TRUE_RETURN
from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.reward_normaliser import DiscountedReturns
from rl_core.ops.metrics import combine_metrics
from rl_core.storage.checkpoints import Progress
from rl_core.system.timing import running_time
from rl_core.training.room_metrics import RoomMetrics
from rl_core.training.task_metrics import TaskMetrics
from rl_core.trajectory import ARM, Array, Unroll, to_transitions


class MetricsTracker:
    """Advances `progress`, and sums up each interval between two lines."""

    def __init__(
        self,
        progress: Progress,
        spec: EnvironmentSpec,
        score_window: int,
        spent: Callable[[], dict[str, float]],
    ) -> None:
        """Starts the first interval.

        `spent` returns the seconds that the actors and the learner have spent so far, on waiting and on other
        jobs.
        """
        self._progress, self._spec, self._score_window, self._spent = progress, spec, score_window, spent
        self._rooms, self._bonus_sums = RoomMetrics(progress), DiscountedReturns(1.0)
        self._tasks = TaskMetrics(progress, spec, score_window) if spec.tasks else None
        self._start_interval()

    @property
    def score(self) -> float | None:
        """The score that picks the best checkpoint, or None while too few episodes have ended."""
        if len(self._progress.recent_returns) < self._score_window:
            return None
        return self._tasks.score if self._tasks else self._progress.recent_return

    @property
    def mean_return(self) -> float | None:
        """The `recent_return` that would be logged, or None while too few episodes have ended."""
        if self.score is None:
            return None
        return self._tasks.metrics()["recent_return"] if self._tasks else self._progress.recent_return

    @property
    def interval_seconds(self) -> float:
        return running_time() - self._started

    @property
    def has_updates(self) -> bool:
        """Whether any update has been counted since the last line."""
        return bool(self._updates)

    def count(
        self, unroll: Unroll, metrics: Mapping[str, float], bonuses: Array = None
    ) -> list[dict[str, Any]]:
        """Counts one update on `unroll`, with any `bonuses` [T, B]. Returns the episodes that ended."""
        progress, transitions = self._progress, to_transitions(unroll)
        lag = progress.updates - unroll.policy_version
        self._updates.append({**metrics, "policy_lag": lag.mean(), "policy_lag_max": lag.max()})
        progress.updates += 1
        progress.frames += int(transitions.valid.sum()) * self._spec.frames_per_step
        rooms, names = self._rooms.count(unroll), self._spec.tasks or [self._spec.name]
        episodes: list[dict[str, Any]] = [
            {
                "frames": progress.frames,
                "seconds": round(progress.seconds + self.interval_seconds, 3),
                "env": names[unroll.task_id[column]],
                "return": float(unroll.episode_return[row, column]),
                "length": int(unroll.episode_length[row, column]),
                **({"rooms": rooms[row, column]} if rooms else {}),
                **({ARM: int(unroll.extras[ARM][row, column])} if ARM in unroll.extras else {}),
                **_true_return(unroll, row, column),
            }
            for row, column in np.argwhere(transitions.ends_episode)
        ]
        if bonuses is not None:
            self._add_bonuses(episodes, unroll, bonuses)
        for name, rows in unroll.extras.items():
            if name.startswith(LOGGED_PREFIX) or name == TRUE_RETURN.name:
                known = rows[1:][np.isfinite(rows[1:])]
                self._totals[name] += (known.sum(), known.size)
        progress.episodes += len(episodes)
        returns = progress.recent_returns + [episode["return"] for episode in episodes]
        progress.recent_returns = returns[-self._score_window :]
        if self._tasks:
            self._tasks.count(unroll, episodes)
        return episodes

    def end_interval(self) -> dict[str, Any]:
        """Returns the line of metrics for the interval, and starts the next."""
        progress, seconds = self._progress, self.interval_seconds
        progress.seconds += seconds
        line = {
            "frames": progress.frames,
            "updates": progress.updates,
            "seconds": progress.seconds,
            "frames_per_second": (progress.frames - self._frames_before) / seconds,
            "episodes": progress.episodes,
            "recent_return": progress.recent_return,
        }
        line |= self._rooms.metrics() | combine_metrics(self._updates)
        line |= {name: total / count for name, (total, count) in self._totals.items() if count}
        line |= self._tasks.metrics() if self._tasks else {}
        for job, spent in self._spent().items():
            line[f"{job}_share"] = min(1.0, (spent - self._spent_before[job]) / seconds)
        self._start_interval()
        return line

    def _add_bonuses(self, episodes: list[dict[str, Any]], unroll: Unroll, bonuses: np.ndarray) -> None:
        transitions, sums = to_transitions(unroll), np.zeros(bonuses.shape)
        sums[transitions.valid] = self._bonus_sums.advance(bonuses, transitions.valid, unroll.env_id)
        for episode, total in zip(episodes, sums[transitions.ends_episode].tolist(), strict=True):
            episode["bonus"] = float(f"{total:.6g}")
            self._totals["episode_bonus"] += (total, 1)

    def _start_interval(self) -> None:
        self._started = running_time()
        self._frames_before = self._progress.frames
        self._spent_before = self._spent()
        self._updates: list[dict[str, float]] = []
        self._totals: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(2))


def _true_return(unroll: Unroll, row: int, column: int) -> dict[str, float]:
    scores = unroll.extras.get(TRUE_RETURN.name)
    is_known = scores is not None and np.isfinite(scores[row + 1, column])
    return {TRUE_RETURN.name: float(unroll.extras[TRUE_RETURN.name][row + 1, column])} if is_known else {}
