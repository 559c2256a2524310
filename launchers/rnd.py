"""Trains PPO+RND.

    python -m launchers.rnd --flagfile=key_door.flags --run_dir=runs/key-door

Packaged flagfiles: atari.flags (the thesis), key_door.flags, mountain_car.flags, cartpole.flags and
pendulum.flags. Flags after a flagfile override it.
"""

import functools

from launchers.algorithms import train_from_flags
from launchers.command import run_command

if __name__ == "__main__":
    run_command(functools.partial(train_from_flags, "rnd", __doc__))
