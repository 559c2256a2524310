"""Trains a population of IMPALA agents, which copy the better ones and adapt their hyperparameters.

    python -m launchers.pbt --flagfile=atari57.flags --run_dir=runs/population

Packaged flagfiles: atari57.flags (the paper), cartpole.flags, and IMPALA's others.
The population sets --learning_rate, --entropy_cost and --optimizer_epsilon, and nothing is annealed.
"""

import threading
from collections.abc import Sequence

from impala_tf.pbt.settings import PbtSettings
from launchers.command import run_command
from launchers.command_line import parse_settings
from rl_core.system.imports import import_quietly
from rl_core.system.machine import allotted_memory


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    settings = parse_settings(arguments, PbtSettings(), __doc__, "pbt", "impala")
    settings.require_within(allotted_memory())
    import_quietly("tensorflow")

    from impala_tf.pbt.training import train_population

    train_population(settings, stop)


if __name__ == "__main__":
    run_command(main)
