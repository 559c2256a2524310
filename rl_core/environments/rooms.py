"""Numbers the rooms that environments report in their `info`."""

import numbers
import zlib

NO_ROOM = -(2**63)


def room_number(room: object) -> int:
    """Returns an integer for a room, which may be a number, a name or coordinates."""
    # A checksum, unlike hash(), is the same after a resume.
    return int(room) if isinstance(room, numbers.Integral) else zlib.crc32(repr(room).encode())
