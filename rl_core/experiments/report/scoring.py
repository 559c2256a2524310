"""The rule that turns the end of a run's log into its final score."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

from rl_core.storage.log_reading import is_number, numbers_in, read_chunks_backwards, read_lines

RETURN, EVALUATION = "return", "evaluation"

_LAST_TENTH_STARTS = 0.9


class Scoring(NamedTuple):
    """Says what a report scores runs by. The two counts are of episodes, evaluations or lines of metrics."""

    metric: str = RETURN
    """`return`, `evaluation`, or a key of metrics.jsonl."""
    window: int | None = None
    """The last values in a final score. None is the run's last tenth."""
    smoothing: int | None = None
    """The values in each point of the curve. None is the run's `score_window` for `return`, and else 1."""

    @property
    def is_return(self) -> bool:
        """Whether the metric is a return, of training or of evaluation."""
        return self.metric in (RETURN, EVALUATION)

    @property
    def label(self) -> str:
        return "evaluation return" if self.metric == EVALUATION else self.metric

    def describe_window(self) -> str:
        """Returns the rule for a final score, as the page states it."""
        values = {RETURN: "training episodes", EVALUATION: "evaluations"}.get(
            self.metric, f"logged values of {self.metric}"
        )
        if self.window:
            return f"A run's score is the mean of its last {values}, up to {self.window:,} (--window)."
        fewest = "its --score_window" if self.metric == RETURN else "one"
        return (
            f"A run's score is the mean of its {values} in the last tenth of its frames, and never of fewer "
            f"than {fewest}. --window sets a number instead."
        )


DEFAULT_SCORING = Scoring()


class Score(NamedTuple):
    """Holds a final score, the episodes behind it, and its standard error over them, where they are known."""

    value: float
    episodes: int | None = None
    error: float | None = None


def episode_scores(
    path: Path, window: int | None, fewest: int, tasks: Sequence[str] = ()
) -> dict[str, Score]:
    """Returns the final score of each of `tasks` that has one. Without tasks, that of all episodes, as ""."""
    returns = _last_values(path, "return", window, fewest, tasks)
    return {task: _mean_of_episodes(values) for task, values in returns.items()}


def evaluation_score(path: Path, window: int | None) -> Score | None:
    """Returns the mean return over all episodes of the last evaluations, if there are any."""
    lines = [
        line for line in read_lines(path) if all(map(is_number, map(line.get, ("frames", "mean_return"))))
    ]
    if not lines:
        return None
    count = window or max(1, sum(line["frames"] > _LAST_TENTH_STARTS * lines[-1]["frames"] for line in lines))
    scores = [
        Score(line["mean_return"], line.get("episodes"), _evaluation_error(line)) for line in lines[-count:]
    ]
    return mean_score(scores, [score.episodes or 1 for score in scores])


def logged_score(path: Path, key: str, window: int | None) -> Score | None:
    """Returns the mean of the last values of `key`, if there are any."""
    values = _last_values(path, key, window)
    return Score(statistics.fmean(values[""])) if values else None


def mean_score(scores: Sequence[Score], weights: Sequence[float] | None = None) -> Score:
    """Returns the mean of independent scores, with the error of that mean."""
    values, episodes, errors = zip(*scores, strict=True)
    shares = np.divide(weights, sum(weights)) if weights else np.full(len(scores), 1 / len(scores))
    return Score(
        float(np.average(values, weights=weights)),
        None if None in episodes else sum(episodes),
        None if None in errors else math.hypot(*shares * errors),
    )


def _last_values(
    path: Path, key: str, window: int | None, fewest: int = 1, tasks: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """Returns by task the last `window` values of `key`, or else those of the last tenth or `fewest`."""
    found: dict[str, list[np.ndarray]] = {}
    missing = dict.fromkeys(tasks or [""], window or fewest)
    start = math.inf if window else None
    for chunk in read_chunks_backwards(path):
        lines = chunk.lines() if tasks else []
        frames, values = numbers_in(lines, "frames", key) if tasks else chunk.numbers("frames", key)
        if not len(known := np.flatnonzero(np.isfinite(frames + values))[::-1]):
            continue
        start = _LAST_TENTH_STARTS * frames[known[0]] if start is None else start
        envs = np.array([str(line.get("env")) for line in lines])
        for task in list(missing):
            own = known[envs[known] == task] if tasks else known
            if len(taken := own[: max(missing[task], (frames[own] > start).sum())]):
                found.setdefault(task, []).append(values[taken])
            missing[task] -= len(taken)
            if missing[task] <= 0 and frames[known[-1]] <= start:
                del missing[task]
        if not missing:
            break
    return {task: np.concatenate(found[task]) for task in tasks or [""] if task in found}


def _mean_of_episodes(returns: np.ndarray) -> Score:
    count = len(returns)
    error = float(returns.std(ddof=1)) / math.sqrt(count) if count > 1 else None
    return Score(statistics.fmean(returns), count, error)


def _evaluation_error(line: dict[str, Any]) -> float | None:
    """Returns the standard error that an evaluation's 95% Student interval was made from."""
    if not (interval := line.get("confidence_interval")) or (line.get("episodes") or 0) < 2:
        return None
    low, high = interval
    return (high - low) / 2 / float(scipy.stats.t.ppf(0.975, line["episodes"] - 1))
