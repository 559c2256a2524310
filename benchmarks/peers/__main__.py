"""Alternates a peer with this project on the same work, and prints medians and ranges.

    python -m benchmarks.peers impala     # frames/s, against Sample Factory with EnvPool
    python -m benchmarks.peers acer       # frames/s, against PFRL
    python -m benchmarks.peers pong       # seconds from launch to +18, against Sample Factory

The first run installs the peers from PyPI into an environment of their own. Keep the machine idle.
"""

import argparse
import math
from pathlib import Path

from benchmarks.learning import Outcome
from benchmarks.peers import throughput, time_to_score
from benchmarks.peers.commands import install
from benchmarks.speed import summary
from rl_core.system.machine import allotted_cpus, describe_hardware


def compare(pairs: list[tuple[float, float]]) -> str:
    """Formats the peer's results, ours, and their ratio."""
    theirs, ours = map(list, zip(*pairs, strict=True))
    return f"Peer {summary(theirs)}, ours {summary(ours)}, ratio {summary([b / a for a, b in pairs], 2)}"


def compare_times(pairs: list[tuple[Outcome, Outcome]]) -> str:
    """Formats the comparison of times to the target score.

    A peer that never reached the score counts with the time that it had, which can only flatter it.
    """
    text = compare([(min(peer.seconds_to_score, peer.seconds), own.seconds_to_score) for peer, own in pairs])
    if stopped := sum(math.isinf(peer.seconds_to_score) for peer, _ in pairs):
        text += f"\nThe peer fell short in {stopped} of {len(pairs)} pairs, whose ratios are upper bounds."
    return text


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other flags go to Sample Factory.",
        allow_abbrev=False,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("work", choices=["impala", "acer", "pong"])
    parser.add_argument("--pairs", type=int, default=3, help="For pong, pair N has seed N.")
    parser.add_argument("--seconds", type=float, default=30, help="How long frames/s are counted.")
    parser.add_argument("--patience", type=float, default=900, help="Seconds that the peer gets for pong.")
    parser.add_argument("--folder", type=Path, default=Path("runs/peers"), help="For our runs of pong.")
    parser.add_argument("--environment", type=Path, default=Path(".venv-peers"))
    arguments, extra = parser.parse_known_args()
    python, pairs = install(arguments.environment.absolute()), []
    print(f"{allotted_cpus()} cores of {describe_hardware()['cpu']}", flush=True)
    for seed in range(1, arguments.pairs + 1):
        if arguments.work == "pong":
            own = time_to_score.own_outcome(seed, arguments.folder)
            print(f"Seed {seed}: ours {own}", flush=True)
            peer = time_to_score.peer_outcome(python, seed, arguments.patience, extra)
            print(f"Seed {seed}: the peer {peer}", flush=True)
            pairs.append((peer, own))
        else:
            peer = throughput.peer_speed(arguments.work, python, arguments.seconds, extra)
            pairs.append((peer, throughput.own_speed(arguments.work, arguments.seconds)))
            print(f"Peer {peer:,.0f}, ours {pairs[-1][1]:,.0f} frames/s", flush=True)
    print(compare_times(pairs) if arguments.work == "pong" else compare(pairs))


if __name__ == "__main__":
    main()
