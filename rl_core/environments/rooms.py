"""Reads the room that each environment reports in its info."""

import numbers
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_core.trajectory import NO_ROOM


def rooms_in(info: Mapping[str, Any], size: int) -> np.ndarray:
    """A whole number for each environment of a vector environment, or NO_ROOM where it named none."""
    rooms = np.full(size, NO_ROOM, np.int64)
    if isinstance(reported := info.get("room"), np.ndarray):
        for index in np.flatnonzero(info.get("_room", np.ones(size))):
            rooms[index] = _room_number(reported[index])
    return rooms


def _room_number(room: object) -> int:
    if room is None:
        return NO_ROOM
    # A name or coordinates get a checksum, which unlike hash() is the same after a resume.
    return int(room) if isinstance(room, numbers.Integral) else zlib.crc32(repr(room).encode())
