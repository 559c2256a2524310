"""Published scores on the 57 Atari games, all with no-op starts and a cap of 108,000 frames.

In atari57.csv, `random` and `human` are DeepMind's, as published in dqn_zoo (Apache-2.0). The rest is
Table C.1 of the IMPALA paper (Espeholt et al., 2018), after 200M frames.
"""

import csv
import functools
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from rl_core.environments.atari.simulator import find_game


class ReferenceScores(NamedTuple):
    random: float
    human: float
    impala_multitask: float
    impala_shallow: float
    impala_deep: float

    def human_normalised(self, score: float) -> float:
        """Rescales `score` so that random play gets 0 and the human 1."""
        return (score - self.random) / (self.human - self.random)


@functools.cache
def reference_scores() -> dict[str, ReferenceScores]:
    """Returns each game's published scores by its ROM's name, such as `space_invaders`."""
    rows = csv.DictReader(Path(__file__).with_name("atari57.csv").read_text(encoding="utf-8").splitlines())
    return {row["game"]: ReferenceScores(*(float(row[f]) for f in ReferenceScores._fields)) for row in rows}


def published_scores(task: str) -> ReferenceScores | None:
    return reference_scores().get(find_game(task) or "")


def human_normalised_summary(means: Mapping[str, float]) -> dict[str, float]:
    """Sums up the tasks' mean returns, as section 5.3 of the IMPALA paper does.

    The result is empty unless every task has a human score.
    """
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
    """Returns the mean capped human-normalised score, or the mean return where there is no human score."""
    return human_normalised_summary(means).get("mean_capped", statistics.fmean(means.values()))
