"""The values from an environment's `info` that travel with each observation, in `Unroll.extras`.

To add one, list it in `EXTRAS`. Simulators, actors and the transport take whatever is listed.
"""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_core.environments.rooms import NO_ROOM, room_number
from rl_core.errors import RunError
from rl_core.settings.fields import listed
from rl_core.settings.training import EnvironmentSettings


class Extra(NamedTuple):
    """Describes one value to read from an environment's `info`."""

    name: str
    """Its key in `Unroll.extras`, and in `info` unless `key` gives another."""
    dtype: type
    shape: tuple[int, ...] = ()
    missing: float = 0
    """Stands in wherever `info` lacks the key."""
    convert: Callable[[Any], Any] = np.asarray
    """Turns one environment's value into numbers."""
    key: str | None = None

    def read(self, infos: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """Returns the values [B, ...] in a list of `info`s, one for each environment."""
        values = self._all_missing(len(infos))
        for index, info in enumerate(infos):
            if info and (value := info.get(self.key or self.name)) is not None:
                try:
                    values[index] = self.convert(value)
                except (TypeError, ValueError):
                    raise RunError(
                        f"info[{self.key or self.name!r}] is {reprlib.repr(value)}, and only a number can be "
                        "logged. Make it one, or take the key out of --log_info."
                    ) from None
        return values

    def read_batched(self, info: Mapping[str, np.ndarray], size: int) -> np.ndarray:
        """Returns the values [B, ...] in a vector environment's `info`, which holds numbers already."""
        if (values := info.get(self.key or self.name)) is None:
            return self._all_missing(size)
        if np.shape(values) != (size, *self.shape):
            raise RunError(f"info[{self.key!r}] is not one number. Take the key out of --log_info.")
        return values.astype(self.dtype)

    def _all_missing(self, size: int) -> np.ndarray:
        return np.full((size, *self.shape), self.missing, self.dtype)


EXTRAS = [Extra("room", np.int64, missing=NO_ROOM, convert=room_number)]

LOGGED_PREFIX = "info/"


def _episode_score(statistics: Any) -> float:
    return float(statistics["r"]) if isinstance(statistics, Mapping) and "r" in statistics else math.nan


def _one_number(value: Any) -> float:
    return float(np.asarray(value).item())


TRUE_RETURN = Extra("true_return", np.float64, missing=math.nan, convert=_episode_score, key="episode")
"""The score that RecordEpisodeStatistics has kept, beneath any wrapper that changes rewards."""


def extras_for(settings: EnvironmentSettings) -> tuple[Extra, ...]:
    """Returns `EXTRAS`, and one for each key of `--log_info`, which is NaN where `info` lacks it."""
    logged = dict.fromkeys(listed(settings.log_info))
    return (
        *EXTRAS,
        *(Extra(LOGGED_PREFIX + key, np.float64, (), math.nan, _one_number, key) for key in logged),
    )
