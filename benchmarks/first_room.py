"""Draws where the policies of PPO runs go in the first room of Montezuma's Revenge.

python -m benchmarks.first_room first_room.png runs/montezuma runs/montezuma_rnd

The map shows progress millions of frames before the score does. A run may still be training.
"""

import argparse
import collections
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import rnd_tf
from rl_core import Policy
from rl_core.environments.atari.ram import ROOM_ADDRESSES
from rl_core.environments.atari.worker import Game

_GAME, _FIRST_ROOM = "montezuma_revenge", 1
_X_ADDRESS, _Y_ADDRESS = 42, 43
# From the RAM's coordinates, whose y points up, to the pixel at the middle of the figure.
_X_SHIFT, _Y_ORIGIN = 3, 319
_CELL = 4


class TrackedGame(Game):
    """A game that tells where the player is."""

    def position(self) -> tuple[int, int]:
        """Returns the column and the row of the player on the screen."""
        ram = self._ale.getRAM()
        return int(ram[_X_ADDRESS]) + _X_SHIFT, _Y_ORIGIN - int(ram[_Y_ADDRESS])

    def screen(self) -> np.ndarray:
        return self._ale.getScreenGrayscale()


def play(policy: Policy, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the first room's picture, and the positions [N, 2] that the policy took in it."""
    protocol = policy.description["protocol"]
    game = TrackedGame(
        _GAME,
        ROOM_ADDRESSES[_GAME],
        frameskip=4,
        max_num_frames_per_episode=protocol["max_episode_frames"],
        repeat_action_probability=protocol["sticky_actions"],
        full_action_space=protocol["full_action_space"],
        noop_max=protocol["max_noops"] + 1,
        use_fire_reset=protocol["fire_on_reset"],
    )
    frame, reward, *_ = game.reset(seed=0)
    picture, positions, has_ended = game.screen(), [], True
    for _ in range(steps):
        if has_ended:
            policy.reset()
            stack = collections.deque([np.zeros_like(frame)] * 4, maxlen=4)
        stack.append(frame)
        frame, reward, terminated, truncated, _, room = game.step(policy.act(np.stack(stack), reward))
        if has_ended := terminated or truncated:
            frame, reward, *_ = game.step(0)
        if room == _FIRST_ROOM:
            positions.append(game.position())
    return picture, np.array(positions)


def draw(folders: list[Path], steps: int) -> Figure:
    """Draws a panel for each run, coloured by the steps that its newest policy spends in each place."""
    figure = Figure((3.6 * len(folders), 3), layout="constrained")
    for axes, folder in zip(figure.subplots(1, len(folders), squeeze=False)[0], folders, strict=True):
        policy = rnd_tf.load(folder)
        picture, positions = play(policy, steps)
        axes.imshow(picture, "gray", aspect="auto", vmax=400)
        edges = [np.arange(0, side + 1, _CELL) for side in reversed(picture.shape)]
        axes.hist2d(*positions.T, edges, norm=LogNorm(1, steps / 10), cmap="autumn")
        title = f"{folder.name}, {policy.description['frames'] / 1e6:.1f}M frames"
        axes.set_title(title, parse_math=False)
        axes.set(ylim=(len(picture), 40), xticks=[], yticks=[])
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("output", type=Path)
    parser.add_argument("run_dirs", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, default=10_000, help="How many to play with each policy.")
    arguments = parser.parse_args()
    draw(arguments.run_dirs, arguments.steps).savefig(arguments.output, dpi=100)


if __name__ == "__main__":
    main()
