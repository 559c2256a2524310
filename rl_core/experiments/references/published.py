"""Scores that others have published, each under a protocol of its own."""

import csv
import functools
import math
import re
from pathlib import Path
from typing import NamedTuple

from rl_core.environments.atari.scores import published_scores
from rl_core.environments.atari.simulator import find_game

_PAPER_FRAMES = 200_000_000


class PublishedScore(NamedTuple):
    """Holds one agent's published score on one task."""

    agent: str
    frames: int | None
    """None if the source does not say."""
    score: float
    source: str


def scores_published_for(env: str, network: str | None = None) -> list[PublishedScore]:
    """Returns the scores on any version of `env`. Of the IMPALA paper's, it is that nearest to `network`."""
    task = find_game(env) or re.sub(r"^envpool/|-v\d+$", "", env)
    scores = [
        PublishedScore(row["agent"], int(row["frames"] or 0) or None, float(row["score"]), row["source"])
        for row in _rows()
        if row["task"] == task
    ]
    if paper := published_scores(env):
        size, score = ("deep", paper.impala_deep) if network == "deep" else ("shallow", paper.impala_shallow)
        scores.append(
            PublishedScore(f"The paper's {size} IMPALA", _PAPER_FRAMES, score, "Espeholt et al. (2018)")
        )
    return scores


@functools.cache
def _rows() -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()))


def at_nearest_budget(scores: list[PublishedScore], frames: float) -> list[PublishedScore]:
    """Returns the scores whose budget is nearest to `frames`, by ratio."""
    budgets = {score.frames for score in scores if score.frames}
    nearest = min(budgets, key=lambda budget: abs(math.log(budget / max(frames, 1))), default=None)
    return [score for score in scores if score.frames == nearest]
