"""Reads a run's learning curve: the mean of the last 20 episodes, after each episode."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

WINDOW = 20


class Curve(NamedTuple):
    """Holds a run's moving-average return, with the frames and seconds at each point."""

    frames: np.ndarray
    seconds: np.ndarray
    score: np.ndarray

    def first_at(self, threshold: float) -> int | None:
        """Returns the index at which the score first reaches `threshold`."""
        return next(iter(np.flatnonzero(self.score >= threshold)), None)


def read_curve(folder: Path) -> Curve:
    episodes = [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
    frames, seconds, returns = (
        np.array([e[name] for e in episodes]) for name in ("frames", "seconds", "return")
    )
    score = np.convolve(returns, np.ones(WINDOW), "valid") / WINDOW
    return Curve(frames[WINDOW - 1 :], seconds[WINDOW - 1 :], score)


def seed_folders(folder: Path) -> list[Path]:
    """Returns the runs of the seeds in `folder`, or `folder` itself if it is a run."""
    return sorted(filter(Path.is_dir, folder.glob("seed-*"))) or [folder]
