"""Times a resume, from launch to its first update, before and after the run's log is made very long.

python -m benchmarks.resume_speed --episodes=10M
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rl_core.settings.text import parse_count

_BLOCK = 100_000


def seconds_to_first_update(command: list[str]) -> float:
    started = time.monotonic()
    with subprocess.Popen([*command, "--total_frames=1B"], stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if "frames/s" in line)
        seconds = time.monotonic() - started
        process.terminate()
        process.communicate()
    return seconds


def lengthen_log(folder: Path, episodes: int) -> None:
    """Repeats the log's first episode, and makes the newest checkpoint cover the copies."""
    with (folder / "episodes.jsonl").open("r+b") as log:
        line = log.readline()
        log.seek(0, 2)
        for start in range(0, episodes, _BLOCK):
            log.write(line * min(_BLOCK, episodes - start))
        size = log.tell()
    path = max(folder.glob("checkpoints/update-*")) / "progress.json"
    progress = json.loads(path.read_text())
    progress["log_sizes"]["episodes.jsonl"], progress["episodes"] = size, progress["episodes"] + episodes
    path.write_text(json.dumps(progress))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=parse_count, default=10_000_000)
    episodes = parser.parse_args().episodes
    with tempfile.TemporaryDirectory() as name:
        command = [sys.executable, "-m", "launchers.impala", f"--run_dir={name}"]
        first = ["--flagfile=cartpole.flags", "--total_frames=5k", "--log_seconds=0"]
        subprocess.run([*command, *first], check=True, stdout=subprocess.DEVNULL)
        short = seconds_to_first_update(command)
        lengthen_log(Path(name), episodes)
        long, size = seconds_to_first_update(command), Path(name, "episodes.jsonl").stat().st_size
    print(
        f"{short:.1f} s with a short log, and {long:.1f} s with {episodes:,} episodes in {size / 1e9:.2f} GB."
    )


if __name__ == "__main__":
    main()
