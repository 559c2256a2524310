"""Trains ACER.

    python -m launchers.acer --flagfile=pong.flags --run_dir=runs/acer-pong

Packaged flagfiles: atari.flags and mujoco.flags (the paper), pong.flags, cartpole.flags and pendulum.flags.
Flags after a flagfile override it.
"""

import functools

from launchers.algorithms import train_from_flags
from launchers.command import run_command

if __name__ == "__main__":
    run_command(functools.partial(train_from_flags, "acer", __doc__))
