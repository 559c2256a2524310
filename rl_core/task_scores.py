"""Sums up one mean return for each task, as section 5.3 of the IMPALA paper does."""

import statistics
from collections.abc import Mapping

from rl_core.atari57 import ReferenceScores, reference_scores
from rl_core.environments.atari import find_game


def published_scores(task: str) -> ReferenceScores | None:
    return reference_scores().get(find_game(task) or "")


def human_normalised_summary(means: Mapping[str, float]) -> dict[str, float]:
    """Over the tasks, or empty unless each has a human score."""
    normalised = []
    for task, mean in means.items():
        if (reference := published_scores(task)) is None:
            return {}
        normalised.append(reference.human_normalised(mean))
    return {
        "median": statistics.median(normalised),
        "mean": statistics.fmean(normalised),
        "mean_capped": statistics.fmean(min(1.0, score) for score in normalised),
    }


def fitness(means: Mapping[str, float]) -> float:
    """The mean capped human-normalised score, or the mean return where there is no human score."""
    return human_normalised_summary(means).get("mean_capped", statistics.fmean(means.values()))
