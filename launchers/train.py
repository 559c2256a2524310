"""Trains any algorithm: one of ours by its name, or your own as module:NAME.

    python -m launchers.train --algorithm=examples.new_algorithm:AWR --env=CartPole-v1 --run_dir=runs/mine
    python -m launchers.train --run_dir=runs/mine

The second form resumes any run. The other flags are the algorithm's, which --help lists after --algorithm.
"""

import argparse
import threading
from collections.abc import Sequence

from launchers.algorithms import DEFAULTS, train_from_flags
from launchers.command import run_command
from launchers.command_line import exit_if_help
from rl_core.errors import InputError
from rl_core.settings.training import TrainingSettings
from rl_core.storage.resuming import stored_record


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    # The algorithm decides which other flags and packaged flagfiles there are, so it is read first.
    name, others = _take("algorithm", arguments)
    if not name and (record := stored_record(_take("run_dir", arguments)[0])):
        name = record.code.get("algorithm") or record.algorithm
        if name not in DEFAULTS and ":" not in name:
            raise InputError(
                f"That is a run of {name}, which this launcher did not start. Resume it as it was started, "
                "or add --algorithm=module:NAME."
            )
    if not name:
        exit_if_help(arguments, TrainingSettings(), __doc__)
        raise InputError("--algorithm is missing. Pass it on the command line, or a stored run's --run_dir.")
    train_from_flags(name, __doc__, others, stop)


def _take(flag: str, arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """Returns a flag's value, and the other arguments."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{flag}")
    known, others = parser.parse_known_args(arguments)
    return getattr(known, flag), others


if __name__ == "__main__":
    run_command(main)
