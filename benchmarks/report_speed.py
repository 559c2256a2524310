"""Times a report on many runs, made by copying a sweep's runs under new seeds.

python -m benchmarks.report_speed runs/thesis --runs=500
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep_dir", type=Path)
    parser.add_argument("--runs", type=int, default=500)
    arguments = parser.parse_args()
    originals = itertools.cycle(sorted(arguments.sweep_dir.resolve().glob("*/*/run.json")))
    with tempfile.TemporaryDirectory() as scratch:
        for seed, original in zip(range(arguments.runs), originals, strict=False):
            record, copy = json.loads(original.read_text()), Path(scratch, f"seed-{seed}")
            record["settings"]["seed"] = seed
            copy.mkdir()
            (copy / "run.json").write_text(json.dumps(record))
            for log in original.parent.glob("*.jsonl"):
                (copy / log.name).symlink_to(log)
        started = time.monotonic()
        subprocess.run([sys.executable, "-m", "launchers.report", f"--runs={scratch}"], check=True)
        print(f"{time.monotonic() - started:.0f} s from launch to exit")


if __name__ == "__main__":
    main()
