"""Frames per second on the work of atari.flags."""

import tempfile
from pathlib import Path

from benchmarks.peers.commands import peer_frames, pfrl, sample_factory
from benchmarks.speed import command_speed, training_speed

_TABLE_G1_BATCH = ["--batch_size=640", "--train_for_env_steps=1000000000"]
# Replay starts early on both sides, so that it is running while they are timed.
_OURS = {"impala": ["--network=shallow"], "acer": ["--replay_start=500"]}


def peer_speed(algorithm: str, python: Path, seconds: float, extra: list[str]) -> float:
    if algorithm == "acer":
        return command_speed(pfrl(python), peer_frames, seconds)
    with tempfile.TemporaryDirectory() as folder:
        command = sample_factory(python, folder, 32, _TABLE_G1_BATCH + extra)
        return command_speed(command, peer_frames, seconds)


def own_speed(algorithm: str, seconds: float) -> float:
    return training_speed(algorithm, ["--flagfile=atari.flags", *_OURS[algorithm]], seconds)
