"""Trains one set of flags on several seeds, and prints when each reached a score and where it ended.

python -m benchmarks.learning impala runs/cartpole --threshold=475 --flagfile=cartpole.flags
"""

import argparse
import math
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.curves import read_curve
from rl_core.storage.log_reading import last_line


class Outcome(NamedTuple):
    """Records when a run reached the target score, and where it ended.

    Seconds count from launch. Those to a score that was never reached are infinite.
    """

    frames_to_score: float
    seconds_to_score: float
    final_score: float
    seconds: float

    def __str__(self) -> str:
        reached = f"at {self.frames_to_score:,} frames and {self.seconds_to_score:.0f} s"
        return (
            f"reached {reached if math.isfinite(self.seconds_to_score) else 'never'}, "
            f"ended at {self.final_score:.1f} after {self.seconds:.0f} s"
        )


def train_to_score(algorithm: str, flags: list[str], folder: Path, threshold: float) -> Outcome:
    """Trains a new run to its end, and returns when it first reached `threshold`."""
    if (folder / "run.json").exists():
        raise SystemExit(f"{folder} already holds a run, whose time would be wrong. Choose another folder.")
    command = [sys.executable, "-u", "-m", f"launchers.{algorithm}", *flags, f"--run_dir={folder}"]
    launched, start_up = time.monotonic(), None
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            # The logs' clock starts with training, so the first line of progress sets it against ours.
            if start_up is None and "frames/s" in line:
                start_up = time.monotonic() - launched - last_line(folder / "metrics.jsonl")["seconds"]
    if process.returncode:
        raise SystemExit(f"The run in {folder} failed.")
    seconds, curve = time.monotonic() - launched, read_curve(folder)
    if (index := curve.first_at(threshold)) is None:
        return Outcome(math.inf, math.inf, curve.score[-1], seconds)
    return Outcome(curve.frames[index], start_up + curve.seconds[index], curve.score[-1], seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("algorithm")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threshold", type=float, required=True)
    parser.add_argument("--seeds", default="1,2,3,4,5")
    parser.add_argument("--jobs", type=int, default=1, help="Runs at a time. Keep it at 1 to measure time.")
    arguments, flags = parser.parse_known_args()

    def run(seed: str) -> str:
        folder = arguments.folder / f"seed-{seed}"
        outcome = train_to_score(arguments.algorithm, [*flags, f"--seed={seed}"], folder, arguments.threshold)
        return f"seed {seed}: {outcome}"

    with ThreadPoolExecutor(arguments.jobs) as pool:
        for line in pool.map(run, arguments.seeds.split(",")):
            print(line, flush=True)


if __name__ == "__main__":
    main()
