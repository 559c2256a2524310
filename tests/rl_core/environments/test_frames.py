"""Resizing only what has changed gives the frames that ALE's own resize gives."""

import cv2
import numpy as np
import pytest

from rl_core.environments.atari.frames import ResizingGames, TileResizer
from rl_core.environments.factory import make_environments
from rl_core.settings.training import EnvironmentSettings
from rl_core.trajectory import FIRST


def test_tiles_follow_noise_stillness_and_a_change_in_any_one_column_or_row():
    generator, resizer = np.random.default_rng(0), TileResizer(2)
    screens = generator.integers(256, size=(2, 210, 160), dtype=np.uint8)
    for step in range(212):
        screens = screens.copy()
        if step < 210:
            screens[step % 2, step, step * 7 % 160] ^= 128
        whole = [cv2.resize(screen, (84, 84), interpolation=cv2.INTER_AREA) for screen in screens]
        np.testing.assert_array_equal(resizer.resize(screens), whole)


@pytest.mark.parametrize(("game", "is_resized_here"), [("battle_zone", True), ("carnival", False)])
def test_one_thread_plays_what_several_do_across_episodes(game, is_resized_here):
    settings = EnvironmentSettings(env=game, max_episode_frames=150, sticky_actions=0.25)
    one, several = (make_environments(settings, 4, seed=3, threads=threads) for threads in (1, 2))
    assert isinstance(one.simulator._games, ResizingGames) == is_resized_here
    assert not isinstance(several.simulator._games, ResizingGames)
    actions = np.random.default_rng(0).integers(6, size=(100, 4))
    # Compared at the end, so that an array which is written to later would show.
    plays = [[batch.current, *map(batch.step, actions)] for batch in (one, several)]
    for ours, theirs in zip(*plays, strict=True):
        np.testing.assert_equal(ours, theirs)
    assert sum((step.step_type == FIRST).sum() for step in plays[0]) == 12
