"""The values from an environment's `info` that travel with each observation, in `Unroll.extras`.

To add one, list it in `EXTRAS`. Simulators, actors and the transport take whatever is listed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_core.environments.rooms import NO_ROOM, room_number


class Extra(NamedTuple):
    """Describes one value to read from an environment's `info`."""

    name: str
    """Its key, both in `info` and in `Unroll.extras`."""
    dtype: type
    shape: tuple[int, ...] = ()
    missing: float = 0
    """Stands in wherever `info` lacks the key."""
    convert: Callable[[Any], Any] = np.asarray
    """Turns one environment's value into numbers."""

    def read(self, infos: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """Returns the values [B, ...] in a list of `info`s, one for each environment."""
        values = self._all_missing(len(infos))
        for index, info in enumerate(infos):
            if (value := info.get(self.name)) is not None:
                values[index] = self.convert(value)
        return values

    def read_batched(self, info: Mapping[str, np.ndarray], size: int) -> np.ndarray:
        """Returns the values [B, ...] in a vector environment's `info`, which holds numbers already."""
        return info[self.name].astype(self.dtype) if self.name in info else self._all_missing(size)

    def _all_missing(self, size: int) -> np.ndarray:
        return np.full((size, *self.shape), self.missing, self.dtype)


EXTRAS = [Extra("room", np.int64, missing=NO_ROOM, convert=room_number)]
