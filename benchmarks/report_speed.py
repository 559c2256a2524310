"""Measures a report's time and memory, on many runs or on one with a very long log.

    python -m benchmarks.report_speed runs/thesis --runs=500
    python -m benchmarks.report_speed --episodes=10M --threshold=2

The first copies a sweep's runs under new seeds. The second makes up a run whose returns are 0 or 1, in about
90 bytes for each episode, under TMPDIR. Any other flag is passed on to launchers.report.
"""

import argparse
import itertools
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rl_core.settings.text import parse_count

_LENGTH, _FRAMES_PER_SECOND, _EPISODES_PER_LINE = 8, 20_000, 10_000


def copy_runs(sweep_dir: Path, count: int, folder: Path) -> None:
    """Fills `folder` with `count` runs, whose logs are links to those of the sweep's runs."""
    originals = sorted(sweep_dir.resolve().glob("*/*/run.json"))
    if not originals:
        sys.exit(f"{sweep_dir} holds no sweep's runs. Pass the --sweep_dir of launchers.sweep.")
    for seed, original in zip(range(count), itertools.cycle(originals)):
        record, copy = json.loads(original.read_text()), folder / f"seed-{seed}"
        record["settings"]["seed"] = seed
        copy.mkdir()
        (copy / "run.json").write_text(json.dumps(record))
        for log in original.parent.glob("*.jsonl"):
            (copy / log.name).symlink_to(log)


def write_long_run(episodes: int, folder: Path) -> None:
    """Writes the record and logs of a run whose chance of a return of 1 rises from 0 to 1."""
    settings = {"env": "FrozenLake-v1", "seed": 1, "total_frames": episodes * _LENGTH, "score_window": 20}
    record = {"format_version": 1, "algorithm": "impala", "settings": settings}
    (folder / "run.json").write_text(json.dumps(record))
    draw = random.Random(0).random
    with (folder / "episodes.jsonl").open("w") as log, (folder / "metrics.jsonl").open("w") as metrics:
        for number in range(1, episodes + 1):
            frames, score = number * _LENGTH, float(draw() < number / episodes)
            moment = f'"frames": {frames}, "seconds": {frames / _FRAMES_PER_SECOND:.3f}'
            log.write(f'{{{moment}, "env": "FrozenLake-v1", "return": {score}, "length": {_LENGTH}}}\n')
            if number % _EPISODES_PER_LINE == 0 or number == episodes:
                metrics.write(f'{{{moment}, "episodes": {number}}}\n')


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("sweep_dir", type=Path, nargs="?")
    kind.add_argument("--episodes", type=parse_count)
    parser.add_argument("--runs", type=int, default=500)
    arguments, report_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.sweep_dir:
            copy_runs(arguments.sweep_dir, arguments.runs, Path(scratch))
        else:
            write_long_run(arguments.episodes, Path(scratch))
        command = [sys.executable, "-m", "launchers.report", f"--runs={scratch}", *report_flags]
        started = time.monotonic()
        subprocess.run(command, check=True)
        seconds, usage = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{seconds:.0f} s from launch to exit, {usage.ru_utime + usage.ru_stime:.0f} s of CPU, "
        f"and {peak / 1e6:.0f} MB at the peak"
    )


if __name__ == "__main__":
    main()
