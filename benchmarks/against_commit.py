"""Alternates another commit with the working tree on the same work, and prints medians and ranges.

    python -m benchmarks.against_commit d3c9c09 shallow    # frames/s of atari.flags --network=shallow
    python -m benchmarks.against_commit d3c9c09 acrobot    # frames/s, with EnvPool in place of Gymnasium
    python -m benchmarks.against_commit d3c9c09 pong       # seconds to +18, and frames/s until then

Each side runs its own flagfiles, on the packages that are installed here. Keep the machine idle.
"""

import argparse
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.learning import compare_times, train_to_score
from benchmarks.peers.time_to_score import SCORES
from benchmarks.speed import compare, say_hardware, training_speed
from rl_core.storage.log_reading import last_line

# The commit's flags, and the working tree's.
_THROUGHPUT = {
    "shallow": ["--flagfile=atari.flags --network=shallow"] * 2,
    "acrobot": [f"--flagfile=cartpole.flags --env={prefix}Acrobot-v1" for prefix in ("", "envpool/")],
}


def extract(commit: str, folder: Path) -> None:
    subprocess.run(["git", "archive", f"--output={folder / 'tree.tar'}", commit], check=True)
    with tarfile.open(folder / "tree.tar") as archive:
        archive.extractall(folder, filter="data")


def compare_throughput(work: str, commit: str, tree: Path, pairs: int, seconds: float) -> None:
    speeds = []
    for _ in range(pairs):
        sides = zip(_THROUGHPUT[work], (tree, None), strict=True)
        theirs, ours = (training_speed("impala", flags.split(), seconds, code) for flags, code in sides)
        print(f"{commit} {theirs:,.0f}, ours {ours:,.0f} frames/s", flush=True)
        speeds.append((theirs, ours))
    print(compare(speeds, commit))


def compare_pong(commit: str, tree: Path, seeds: Iterable[int], patience: float, folder: Path) -> None:
    outcomes, speeds = [], []
    for seed in seeds:
        for name, code in ((commit, tree), ("ours", None)):
            run, flags = folder / name / f"seed-{seed}", ["--flagfile=pong.flags", f"--seed={seed}"]
            outcomes.append(train_to_score("impala", flags, run, SCORES["pong"], patience, code))
            metrics = last_line(run / "metrics.jsonl")
            speeds.append(metrics["frames"] / metrics["seconds"])
            print(f"Seed {seed}: {name} {outcomes[-1]}, at {speeds[-1]:,.0f} frames/s", flush=True)
    print(f"Frames/s: {compare(list(zip(speeds[::2], speeds[1::2], strict=True)), commit)}")
    print(f"Seconds: {compare_times(list(zip(outcomes[::2], outcomes[1::2], strict=True)), commit)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commit")
    parser.add_argument("work", choices=[*_THROUGHPUT, "pong"])
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--first_seed", type=int, default=1, help="Of the runs of pong.")
    parser.add_argument("--seconds", type=float, default=20, help="How long frames/s are counted.")
    parser.add_argument("--patience", type=float, default=900, help="Seconds allowed to reach +18.")
    parser.add_argument("--folder", type=Path, default=Path("runs/against"), help="For the runs of pong.")
    arguments = parser.parse_args()
    commit, pairs = arguments.commit, arguments.pairs
    with tempfile.TemporaryDirectory() as tree:
        extract(commit, Path(tree))
        say_hardware()
        if arguments.work == "pong":
            seeds = range(arguments.first_seed, arguments.first_seed + pairs)
            compare_pong(commit, Path(tree), seeds, arguments.patience, arguments.folder)
        else:
            compare_throughput(arguments.work, commit, Path(tree), pairs, arguments.seconds)


if __name__ == "__main__":
    main()
