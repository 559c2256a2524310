"""Seconds from launch until the last 20 episodes average +18 on Pong, or 200 on LunarLander."""

import math
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks.curves import WINDOW
from benchmarks.learning import Outcome, train_to_score
from benchmarks.peers.commands import output_of, peer_frames, sample_factory, sb3

SCORES = {"pong": 18, "lunar_lander": 200}
_OURS = {
    "pong": ("impala", ["--flagfile=pong.flags"]),
    "lunar_lander": ("rnd", ["--flagfile=default.flags", "--env=LunarLander-v3", "--total_frames=1M"]),
}
# Small batches, with its own normalisation of inputs and returns.
_RECIPE = "--batch_size=160 --learning_rate=0.0006 --normalize_input=True --normalize_returns=True"

Reports = Iterator[tuple[int, float]]
"""The frames and the score, whenever a peer reports them."""


def peer_outcome(work: str, python: Path, seed: int, patience: float, extra: list[str]) -> Outcome:
    """Trains the peer until it reaches the score."""
    if work == "lunar_lander":
        return _outcome(sb3(python, seed), _sb3_reports, SCORES[work], patience)
    with tempfile.TemporaryDirectory() as folder:
        flags = [*_RECIPE.split(), f"--stats_avg={WINDOW}", f"--seed={seed}", *extra]
        command = sample_factory(python, folder, 16, flags)
        return _outcome(command, _sample_factory_reports, SCORES[work], patience)


def own_outcome(work: str, seed: int, patience: float, folder: Path) -> Outcome:
    algorithm, flags = _OURS[work]
    folder = folder / work / f"seed-{seed}"
    return train_to_score(algorithm, [*flags, f"--seed={seed}"], folder, SCORES[work], patience)


def _outcome(
    command: list[object], read: Callable[[Iterable[str]], Reports], threshold: float, patience: float
) -> Outcome:
    launched, score, output = time.monotonic(), None, []
    with output_of(command, patience) as lines:
        for frames, score in read(output.append(line) or line for line in lines):
            if score >= threshold:
                seconds = time.monotonic() - launched
                return Outcome(frames, seconds, score, seconds)
    if score is None:
        raise SystemExit(f"It never trained:\n{''.join(output[-30:])}")
    return Outcome(math.inf, math.inf, score, time.monotonic() - launched)


def _sample_factory_reports(lines: Iterable[str]) -> Reports:
    frames = 0
    for line in lines:
        frames = peer_frames(line) or frames
        if match := re.search(r"Avg episode reward: \[\(0, '([-\d.]+)'", line):
            yield frames, float(match[1])


def _sb3_reports(lines: Iterable[str]) -> Reports:
    returns = []
    for line in lines:
        if line.startswith("Episode:"):
            _, steps, episode_return = line.split()
            returns.append(float(episode_return))
            if len(returns) >= WINDOW:
                yield int(steps), statistics.fmean(returns[-WINDOW:])
