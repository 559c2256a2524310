"""Seconds from launch until the last 20 games of Pong average +18."""

import math
import re
import tempfile
import time
from pathlib import Path

from benchmarks.curves import WINDOW
from benchmarks.learning import Outcome, train_to_score
from benchmarks.peers.commands import output_of, peer_frames, sample_factory

_SCORE = 18
# Small batches, with its own normalisation of inputs and returns.
_RECIPE = "--batch_size=160 --learning_rate=0.0006 --normalize_input=True --normalize_returns=True"


def peer_outcome(python: Path, seed: int, most_seconds: float, extra: list[str]) -> Outcome:
    """Trains Sample Factory until it reaches the score, which it reports every 5 s."""
    launched, frames, score, output = time.monotonic(), 0, -math.inf, []
    with tempfile.TemporaryDirectory() as folder:
        flags = [*_RECIPE.split(), f"--stats_avg={WINDOW}", f"--seed={seed}", *extra]
        with output_of(sample_factory(python, folder, 16, flags), most_seconds) as lines:
            for line in lines:
                output.append(line)
                frames = peer_frames(line) or frames
                if match := re.search(r"Avg episode reward: \[\(0, '([-\d.]+)'", line):
                    score = float(match[1])
                seconds = time.monotonic() - launched
                if score >= _SCORE:
                    return Outcome(frames, seconds, score, seconds)
    if not frames:
        raise SystemExit(f"It never trained:\n{''.join(output[-30:])}")
    return Outcome(math.inf, math.inf, score, seconds)


def own_outcome(seed: int, folder: Path) -> Outcome:
    flags = ["--flagfile=pong.flags", f"--seed={seed}"]
    return train_to_score("impala", flags, folder / f"seed-{seed}", _SCORE)
