"""Trains one set of flags on several seeds, and prints when each reached a score and where it ended.

python -m benchmarks.learning impala runs/cartpole --threshold=475 --flagfile=cartpole.flags
"""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.curves import read_curve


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
        command = [sys.executable, "-m", f"launchers.{arguments.algorithm}", *flags]
        started = time.monotonic()
        subprocess.run(
            [*command, f"--seed={seed}", f"--run_dir={folder}"], stdout=subprocess.DEVNULL, check=True
        )
        elapsed, curve = time.monotonic() - started, read_curve(folder)
        index = curve.first_at(arguments.threshold)
        reached = (
            "never" if index is None else f"at {curve.frames[index]:,} frames ({curve.seconds[index]:.0f} s)"
        )
        return (
            f"seed {seed}: reached {reached}, ended at {curve.score[-1]:.1f}, launch to exit {elapsed:.0f} s"
        )

    with ThreadPoolExecutor(arguments.jobs) as pool:
        for line in pool.map(run, arguments.seeds.split(",")):
            print(line, flush=True)


if __name__ == "__main__":
    main()
