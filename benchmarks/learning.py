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

from benchmarks.curves import WINDOW, read_curve
from benchmarks.speed import compare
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


def compare_times(pairs: list[tuple[Outcome, Outcome]], other: str = "Peer") -> str:
    """Formats the comparison of times to the target score.

    If the other side never reached the score, it counts with the time that it had, which can only flatter it.
    """
    times = [(min(theirs.seconds_to_score, theirs.seconds), own.seconds_to_score) for theirs, own in pairs]
    text = compare(times, other)
    if stopped := sum(math.isinf(theirs.seconds_to_score) for theirs, _ in pairs):
        text += f"\n{other} fell short in {stopped} of {len(pairs)} pairs, whose ratios are upper bounds."
    return text


def train_to_score(
    algorithm: str,
    flags: list[str],
    folder: Path,
    threshold: float,
    patience: float | None = None,
    tree: Path | None = None,
) -> Outcome:
    """Trains a new run, and returns when it first reached `threshold`.

    It trains to the end. With `patience`, it stops at the threshold or after that many seconds. `tree` holds
    other code to run.
    """
    folder = folder.absolute()
    if (folder / "run.json").exists():
        raise SystemExit(f"{folder} already holds a run, whose time would be wrong. Choose another folder.")
    command = [sys.executable, "-u", "-m", f"launchers.{algorithm}", *flags, f"--run_dir={folder}"]
    launched, start_up, is_stopped = time.monotonic(), None, False
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tree) as process:
        for line in process.stdout:
            if "frames/s" not in line or is_stopped:
                continue
            seconds, metrics = time.monotonic() - launched, last_line(folder / "metrics.jsonl")
            # The logs' clock starts with training, so the first line of progress sets it against ours.
            start_up = start_up or seconds - metrics["seconds"]
            has_reached = metrics["episodes"] >= WINDOW and metrics["recent_return"] >= threshold
            if is_stopped := patience is not None and (has_reached or seconds > patience):
                process.terminate()
    if process.returncode and not is_stopped:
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
