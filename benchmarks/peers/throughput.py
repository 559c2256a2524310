"""Frames per second on the work of atari.flags."""

import tempfile
import time
from pathlib import Path

from benchmarks.peers.commands import cleanrl, expecting_more, output_of, peer_frames, pfrl, sample_factory
from benchmarks.speed import command_speed, training_speed

_TABLE_G1_BATCH = ["--batch_size=640", "--train_for_env_steps=1000000000"]
# Replay starts early on both sides, so that it is running while they are timed.
_OURS = {"impala": ["--network=shallow"], "acer": ["--replay_start=500"], "rnd": ["--warm_up_steps=128"]}
_RND_ENVIRONMENTS, _RND_FRAMES_EACH, _RND_SECONDS = 56, 128 * 4, 900
_RND_START_AND_END = "End to initialize", "SPS:"


def peer_speed(algorithm: str, python: Path, seconds: float, extra: list[str]) -> float:
    if algorithm == "acer":
        return command_speed(pfrl(python), peer_frames, seconds)
    with tempfile.TemporaryDirectory() as folder:
        if algorithm == "rnd":
            return _cleanrl_speed(python, Path(folder))
        command = sample_factory(python, folder, 32, _TABLE_G1_BATCH + extra)
        return command_speed(command, peer_frames, seconds)


def own_speed(algorithm: str, seconds: float) -> float:
    return training_speed(algorithm, ["--flagfile=atari.flags", *_OURS[algorithm]], seconds)


def _cleanrl_speed(python: Path, folder: Path) -> float:
    """Times one iteration, which takes minutes on a few cores."""
    with output_of(cleanrl(python, _RND_ENVIRONMENTS), _RND_SECONDS, folder) as lines:
        times = (time.monotonic() for line in expecting_more(lines) if line.startswith(_RND_START_AND_END))
        started, ended = next(times), next(times)
    return _RND_ENVIRONMENTS * _RND_FRAMES_EACH / (ended - started)
