"""Times training commands in turn, since a shared machine's speed drifts too much to compare them apart."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from benchmarks.peers.commands import expecting_more, output_of
from rl_core.storage.log_reading import last_line
from rl_core.system.machine import allotted_cpus, describe_hardware

K = TypeVar("K")

_START_SECONDS, _WARM_SECONDS = 300, 4


def say_hardware() -> None:
    print(f"{allotted_cpus()} cores of {describe_hardware()['cpu']}", flush=True)


def summary(values: Sequence[float], digits: int = 0) -> str:
    """Formats the median and range of `values`."""
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def compare(pairs: Sequence[tuple[float, float]], other: str = "Peer") -> str:
    """Formats the other side's results, ours, and their ratio."""
    theirs, ours = map(list, zip(*pairs, strict=True))
    return f"{other} {summary(theirs)}, ours {summary(ours)}, ratio {summary([b / a for a, b in pairs], 2)}"


def command_speed(
    command: list[object], frames_in: Callable[[str], int | None], seconds: float, tree: Path | None = None
) -> float:
    """Returns a command's frames per second between two of its reports, after a warm-up."""
    reports = []
    with output_of(command, _START_SECONDS + seconds, tree) as lines:
        for line in expecting_more(lines):
            if frames := frames_in(line):
                reports.append((time.monotonic(), frames))
                warm = [report for report in reports if report[0] >= reports[0][0] + _WARM_SECONDS]
                if warm and warm[-1][0] - warm[0][0] >= seconds:
                    break
    return (warm[-1][1] - warm[0][1]) / (warm[-1][0] - warm[0][0])


def training_speed(algorithm: str, flags: Sequence[str], seconds: float, tree: Path | None = None) -> float:
    """Returns the frames per second of a launcher with these flags. `tree` holds other code to run."""
    with tempfile.TemporaryDirectory() as folder:
        own = ["--total_frames=1000M", "--log_seconds=1", f"--run_dir={folder}"]
        return command_speed(
            [sys.executable, "-m", f"launchers.{algorithm}", *flags, *own],
            lambda line: "frames/s" in line and last_line(Path(folder, "metrics.jsonl"))["frames"],
            seconds,
            tree,
        )


def in_rounds(
    algorithm: str, variants: Mapping[K, Sequence[str]], rounds: int, seconds: float
) -> dict[K, list[float]]:
    """Times each variant's flags once in every round, and prints the speeds as they come."""
    say_hardware()
    speeds: dict[K, list[float]] = {name: [] for name in variants}
    for _ in range(rounds):
        for name, flags in variants.items():
            speeds[name].append(training_speed(algorithm, flags, seconds))
            print(f"{name}: {speeds[name][-1]:,.0f} frames/s", flush=True)
    return speeds


def timing_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20, help="How long frames/s are counted in a run.")
    return parser
