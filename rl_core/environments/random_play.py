"""Plays at random, to start a normaliser or to see what an environment is like."""

import contextlib
import statistics
import time
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from rl_core.environments.batch import EnvironmentBatch
from rl_core.environments.factory import make_environments
from rl_core.environments.multi_task import task_names
from rl_core.environments.rooms import NO_ROOM
from rl_core.errors import RunError
from rl_core.settings.training import EnvironmentSettings

_STEPS_PER_CHUNK, _DEFAULT_SIZE = 25, 8
_PROBE_STEPS, _PROBE_SECONDS = 200, 2.0


def random_play(
    settings: EnvironmentSettings, seed: int, threads: int, size: int | None = None, steps: int = 500
) -> Generator[np.ndarray, None, None]:
    """Yields `steps` observations from each of `size` environments, in chunks of shape [T, B, ...]."""
    size = size or max(_DEFAULT_SIZE, len(task_names(settings.env)))
    generator = np.random.default_rng(seed)
    # For a few steps, starting workers would take longer than they save.
    processes = (settings.env_processes or 0) if size > 1 else 0
    with contextlib.closing(make_environments(settings, size, seed, threads, processes=processes)) as batch:
        for played in range(0, steps, _STEPS_PER_CHUNK):
            yield np.stack(
                [random_step(batch, generator) for _ in range(min(_STEPS_PER_CHUNK, steps - played))]
            )


def random_step(environments: EnvironmentBatch, generator: np.random.Generator) -> np.ndarray:
    """Takes one random action that is allowed in each environment, and returns the observations."""
    actions = environments.spec.random_actions(generator, environments.current.observation)
    return environments.step(actions).observation


class Probe(NamedTuple):
    """What a moment of random play has shown."""

    peaks: list[float]
    """The largest magnitude in each leaf that a network reads."""
    step_seconds: float
    """The median time of one environment's step."""


def probe(settings: EnvironmentSettings) -> Probe:
    """Plays one environment of each task for a few hundred steps, or for two seconds if that is less."""
    generator, size = np.random.default_rng(0), len(task_names(settings.env))
    with contextlib.closing(make_environments(settings, size, seed=0)) as environments:
        spec = environments.spec.observation
        seconds: list[float] = []
        seen, peaks = (
            environments.current.observation,
            dict.fromkeys([leaf.path for leaf in spec.inputs], 0.0),
        )
        while len(seconds) < _PROBE_STEPS and sum(seconds) < _PROBE_SECONDS:
            for (path, _), values in zip(spec.all_leaves, spec.unpack(seen), strict=True):
                if path in peaks:
                    peaks[path] = max(peaks[path], float(values.max()), -float(values.min()))
            started = time.perf_counter()
            try:
                seen = random_step(environments, generator)
            except RunError:
                if not seconds:
                    raise
                break  # A later fault is the run's to report, so that a sweep goes on past it.
            seconds.append(time.perf_counter() - started)
    return Probe(list(peaks.values()), statistics.median(seconds) / size)


def reports_rooms(settings: EnvironmentSettings) -> bool:
    """Returns whether the environment names a room in its first steps of random play."""
    generator = np.random.default_rng(0)
    with contextlib.closing(make_environments(settings, 1, 0, rooms=settings.count_rooms)) as environments:
        for _ in range(_PROBE_STEPS):
            if (environments.simulator.extras["room"] != NO_ROOM).any():
                return True
            random_step(environments, generator)
    return False
