"""Times each packaged Atari flagfile from launch to its first update.

python -m benchmarks.start_up impala/pong.flags acer/atari.flags
"""

import argparse
import sys
import tempfile
import time

from benchmarks.peers.commands import expecting_more, output_of
from benchmarks.speed import say_hardware, summary

_FLAGFILES = (
    *("impala/pong.flags", "impala/atari.flags", "impala/atari57.flags"),
    *("acer/pong.flags", "acer/atari.flags", "rnd/montezuma.flags", "rnd/atari.flags"),
)
_MOST_SECONDS = 1800


def seconds_to_first_update(flagfile: str) -> float:
    algorithm, name = flagfile.split("/")
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            f"launchers.{algorithm}",
            f"--flagfile={name}",
            f"--run_dir={folder}",
        ]
        launched = time.monotonic()
        with output_of(command, _MOST_SECONDS) as lines:
            return next(time.monotonic() - launched for line in expecting_more(lines) if "frames/s" in line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("flagfiles", nargs="*", default=_FLAGFILES, metavar="ALGORITHM/FLAGFILE")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    say_hardware()
    rounds = [list(map(seconds_to_first_update, arguments.flagfiles)) for _ in range(arguments.rounds)]
    for flagfile, *seconds in zip(arguments.flagfiles, *rounds, strict=True):
        print(f"{flagfile}: {summary(seconds, 1)} s")


if __name__ == "__main__":
    main()
