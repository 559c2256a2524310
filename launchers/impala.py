"""Trains IMPALA.

    python -m launchers.impala --flagfile=pong.flags --run_dir=runs/pong

Packaged flagfiles: atari.flags and atari57.flags (the paper), atari_fast.flags (any game on a laptop),
pong.flags, cartpole.flags and pendulum.flags. Flags after a flagfile override it.
"""

import functools

from launchers.algorithms import train_from_flags
from launchers.command import run_command

if __name__ == "__main__":
    run_command(functools.partial(train_from_flags, "impala", __doc__))
