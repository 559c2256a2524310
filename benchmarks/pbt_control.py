"""Compares PBT with the same starting population left alone, on the same frames. Run it again to resume.

python -m benchmarks.pbt_control runs/pbt --flagfile=cartpole.flags
"""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

from rl_core.storage.population import read_population


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", default="1,2,3,4,5")
    arguments, flags = parser.parse_known_args()
    for seed in arguments.seeds.split(","):
        for variant in ("evolve", "noevolve"):
            folder = arguments.folder / variant / f"seed-{seed}"
            own = [f"--{variant}", f"--seed={seed}", f"--run_dir={folder}"]
            subprocess.run(
                [sys.executable, "-m", "launchers.pbt", *flags, *own], stdout=subprocess.DEVNULL, check=True
            )
            last = [score for score in read_population(folder).rounds[-1].fitness if score is not None]
            print(
                f"seed {seed}, {variant}: best {max(last):.4g}, median {statistics.median(last):.4g}",
                flush=True,
            )


if __name__ == "__main__":
    main()
