"""Alternates a peer with this project on the same work, and prints medians and ranges.

    python -m benchmarks.peers impala         # frames/s, against Sample Factory with EnvPool
    python -m benchmarks.peers acer           # frames/s, against PFRL
    python -m benchmarks.peers rnd            # frames/s, against CleanRL
    python -m benchmarks.peers pong           # seconds from launch to +18, against Sample Factory
    python -m benchmarks.peers lunar_lander   # seconds from launch to 200, against Stable-Baselines3

The first run installs the peers from PyPI into an environment of their own. Keep the machine idle.
"""

import argparse
from pathlib import Path

from benchmarks.learning import compare_times
from benchmarks.peers import throughput, time_to_score
from benchmarks.peers.commands import install_for
from benchmarks.speed import compare, say_hardware


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other flags go to Sample Factory.",
        allow_abbrev=False,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("work", choices=["impala", "acer", "rnd", *time_to_score.SCORES])
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--first_seed", type=int, default=1, help="Of the runs to a score.")
    parser.add_argument("--seconds", type=float, default=30, help="How long frames/s are counted.")
    parser.add_argument("--patience", type=float, default=900, help="Seconds allowed to reach a score.")
    parser.add_argument("--folder", type=Path, default=Path("runs/peers"), help="For our runs to a score.")
    parser.add_argument("--environment", type=Path, help="Where the peer is installed.")
    arguments, extra = parser.parse_known_args()
    work, patience, pairs = arguments.work, arguments.patience, []
    python, is_race = install_for(work, arguments.environment), work in time_to_score.SCORES
    say_hardware()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.pairs):
        if is_race:
            own = time_to_score.own_outcome(work, seed, patience, arguments.folder)
            print(f"Seed {seed}: ours {own}", flush=True)
            peer = time_to_score.peer_outcome(work, python, seed, patience, extra)
            print(f"Seed {seed}: the peer {peer}", flush=True)
            pairs.append((peer, own))
        else:
            peer = throughput.peer_speed(work, python, arguments.seconds, extra)
            pairs.append((peer, throughput.own_speed(work, arguments.seconds)))
            print(f"Peer {peer:,.0f}, ours {pairs[-1][1]:,.0f} frames/s", flush=True)
    print(compare_times(pairs) if is_race else compare(pairs))


if __name__ == "__main__":
    main()
