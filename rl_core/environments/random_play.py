"""Observations under a uniformly random policy, to start a normaliser with."""

import contextlib
from collections.abc import Generator

import numpy as np

from rl_core.environments.factory import make_environments
from rl_core.environments.multi_task import task_names
from rl_core.settings.training import EnvironmentSettings

_STEPS_PER_CHUNK, _DEFAULT_SIZE = 25, 8


def random_play(
    settings: EnvironmentSettings, seed: int, threads: int, size: int | None = None, steps: int = 500
) -> Generator[np.ndarray, None, None]:
    """Yields `steps` observations from each of `size` environments, in chunks of shape [T, B, ...]."""
    size = size or max(_DEFAULT_SIZE, len(task_names(settings.env)))
    generator = np.random.default_rng(seed)
    with contextlib.closing(make_environments(settings, size, seed, threads)) as environments:
        actions = environments.spec.action
        for played in range(0, steps, _STEPS_PER_CHUNK):
            length = min(_STEPS_PER_CHUNK, steps - played)
            yield np.stack(
                [environments.step(actions.random(generator, size)).observation for _ in range(length)]
            )
