"""Reads the room that each environment reports in its info."""

import numbers
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rl_core.trajectory import NO_ROOM


def rooms_in(info: Mapping[str, Any], size: int) -> np.ndarray:
    """The room of each game of a vector environment, or NO_ROOM if it names none."""
    return info["room"].astype(np.int64) if "room" in info else np.full(size, NO_ROOM, np.int64)


def rooms_in_infos(infos: Sequence[Mapping[str, Any]]) -> np.ndarray:
    """A whole number for each environment, or NO_ROOM where it named none."""
    return np.array([_room_number(info.get("room")) for info in infos], np.int64)


def _room_number(room: object) -> int:
    if room is None:
        return NO_ROOM
    # A name or coordinates get a checksum, which unlike hash() is the same after a resume.
    return int(room) if isinstance(room, numbers.Integral) else zlib.crc32(repr(room).encode())
