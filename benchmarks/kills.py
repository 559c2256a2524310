"""Kills one run at random times, over and over, and checks what each kill cost.

python -m benchmarks.kills --kills=50
"""

import argparse
import itertools
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rl_core.storage.log_reading import read_lines

_INTERVAL, _LONGEST_LIFE, _CLOCK_SLACK = 0.5, 6, 0.05
# Wide layers make a save slow enough to be hit.
_FLAGS = ["--flagfile=cartpole.flags", "--mlp_sizes=512,512", "--learning_rate=1e-4", "--log_seconds=0"]


def newest_progress(folder: Path) -> dict[str, float]:
    newest = max(folder.glob("checkpoints/update-*"), default=None)
    return json.loads((newest / "progress.json").read_text()) if newest else {"frames": 0, "seconds": 0}


def kill_once(command: list[str], folder: Path, generator: random.Random) -> tuple[int, bool]:
    """Starts the run and kills it at a random time.

    Returns how many updates were lost, and whether a save was under way.
    """
    before, drafts = newest_progress(folder), {*folder.glob("checkpoints/.*")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        output = process.stdout.readline()  # From here on it writes to the folder.
        time.sleep(generator.uniform(0, _LONGEST_LIFE))
        was_running = process.poll() is None
        process.kill()
        output += process.stdout.read()
    assert was_running and "cannot be loaded" not in output, output
    if before["frames"] and "frames/s" in output:
        assert f"Resuming from {before['frames']:,} frames" in output, output
    after = newest_progress(folder)
    assert after["frames"] >= before["frames"]
    log = folder / "metrics.jsonl"
    lost = [line["seconds"] for line in read_lines(log) if line["frames"] > after["frames"]]
    # The first lost update holds the save or tracing before it, and the last may have set off a save.
    assert len(lost) < 2 or lost[-2] - lost[0] < _INTERVAL + _CLOCK_SLACK, lost
    return len(lost), bool({*folder.glob("checkpoints/.*")} - drafts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    generator = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [sys.executable, "-m", "launchers.impala", *_FLAGS, f"--run_dir={folder}"]
        command += [f"--checkpoint_seconds={_INTERVAL}"]
        results = [
            kill_once([*command, "--total_frames=1B"], folder, generator) for _ in range(arguments.kills)
        ]
        budget = newest_progress(folder)["frames"] + 5000
        subprocess.run([*command, f"--total_frames={budget}"], check=True, stdout=subprocess.DEVNULL)
        lines = list(read_lines(folder / "metrics.jsonl"))
        assert [line["updates"] for line in lines] == list(range(1, len(lines) + 1))
        assert sum(1 for _ in read_lines(folder / "episodes.jsonl")) == lines[-1]["episodes"]
        assert (folder / "export").exists()
    usual_update = sorted(b["seconds"] - a["seconds"] for a, b in itertools.pairwise(lines))[len(lines) // 2]
    print(
        f"{len(results)} kills, {sum(saving for _, saving in results)} of them during a save. The most lost "
        f"was {max(lost for lost, _ in results)} updates of {usual_update:.2f} s, with checkpoints every "
        f"{_INTERVAL} s. The logs hold each of {len(lines):,} updates once."
    )


if __name__ == "__main__":
    main()
