"""Resizing only what has changed gives the frames that ALE's own resize gives."""

import cv2
import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv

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
        np.testing.assert_array_equal(resizer.resize(screens)[:, 0], whole)


@pytest.mark.parametrize(
    ("game", "halves", "is_resized_here"),
    [("battle_zone", False, True), ("seaquest", True, True), ("carnival", False, False)],
)
def test_the_stacks_are_those_of_ales_own_preprocessing_across_episodes(game, halves, is_resized_here):
    settings = EnvironmentSettings(env=game, max_episode_frames=150, halve_frames=halves)
    ours = make_environments(settings, 4, seed=3)
    ale = AtariVectorEnv(game, 4, max_num_frames_per_episode=150, noop_max=31, use_fire_reset=False)
    assert isinstance(ours.simulator._games, ResizingGames) == is_resized_here
    actions = np.random.default_rng(0).integers(6, size=(100, 4))
    # Compared at the end, so that an array which is written to later would show.
    steps = [ours.current, *map(ours.step, actions)]
    expected = np.array([ale.reset(seed=3)[0], *(ale.step(row)[0] for row in actions)])
    if halves:
        expected = np.floor(expected.reshape(101, 4, 4, 42, 2, 42, 2).mean(axis=(4, 6)) + 0.5)
    np.testing.assert_array_equal([step.observation for step in steps], expected)
    assert sum((step.step_type == FIRST).sum() for step in steps) == 12
