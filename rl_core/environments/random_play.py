"""Observations under a uniformly random policy, to start a normaliser with."""

import contextlib
from collections.abc import Iterator

import numpy as np

from rl_core.environments.factory import make_environments
from rl_core.settings.training import EnvironmentSettings

_ENVIRONMENTS, _STEPS, _STEPS_PER_CHUNK = 8, 500, 25


def random_play(settings: EnvironmentSettings, seed: int, threads: int) -> Iterator[np.ndarray]:
    """Yields 4,000 observations in chunks of shape [T, B, ...]."""
    generator = np.random.default_rng(seed)
    with contextlib.closing(make_environments(settings, _ENVIRONMENTS, seed, threads)) as environments:
        actions = environments.spec.action
        for _ in range(_STEPS // _STEPS_PER_CHUNK):
            steps = [
                environments.step(actions.random(generator, _ENVIRONMENTS)) for _ in range(_STEPS_PER_CHUNK)
            ]
            yield np.stack([step.observation for step in steps])
