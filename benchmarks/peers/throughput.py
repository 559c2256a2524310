"""Frames per second on the work of atari.flags."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.peers.commands import output_of, peer_frames, pfrl, sample_factory
from rl_core.storage.log_reading import last_line

_START_SECONDS, _WARM_SECONDS = 150, 4
_TABLE_G1_BATCH = ["--batch_size=640", "--train_for_env_steps=1000000000"]
# Replay starts early on both sides, so that it is running while they are timed.
_OURS = {"impala": ["--network=shallow"], "acer": ["--replay_start=500"]}


def peer_speed(algorithm: str, python: Path, seconds: float, extra: list[str]) -> float:
    if algorithm == "acer":
        return _speed(pfrl(python), peer_frames, seconds)
    with tempfile.TemporaryDirectory() as folder:
        return _speed(sample_factory(python, folder, 32, _TABLE_G1_BATCH + extra), peer_frames, seconds)


def own_speed(algorithm: str, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--flagfile=atari.flags", *_OURS[algorithm], "--log_seconds=1", f"--run_dir={folder}"]
        return _speed(
            [sys.executable, "-m", f"launchers.{algorithm}", *flags],
            lambda line: "frames/s" in line and last_line(Path(folder, "metrics.jsonl"))["frames"],
            seconds,
        )


def _speed(command: list[object], frames_in: Callable[[str], int | None], seconds: float) -> float:
    """Returns a command's frames per second between two of its reports, after a warm-up."""
    reports, output = [], []
    with output_of(command, _START_SECONDS + seconds) as lines:
        for line in lines:
            output.append(line)
            if frames := frames_in(line):
                reports.append((time.monotonic(), frames))
                warm = [report for report in reports if report[0] >= reports[0][0] + _WARM_SECONDS]
                if warm and warm[-1][0] - warm[0][0] >= seconds:
                    return (warm[-1][1] - warm[0][1]) / (warm[-1][0] - warm[0][0])
    raise SystemExit(f"It ended early:\n{''.join(output[-30:])}")
