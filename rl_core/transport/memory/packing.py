"""Stores rows of bytes, compressed if they are large."""

from collections.abc import Iterable, Iterator

import lz4.block
import numpy as np

# Compressing less would save little, and each call hands the GIL to another thread.
_LEAST_COMPRESSED_BYTES = 4096
_PIECE_BYTES = 2**23


def pack(rows: np.ndarray) -> list[bytes]:
    """Returns what to store for each of the bytes [N, size]."""
    if rows.shape[1] < _LEAST_COMPRESSED_BYTES:
        return [row.tobytes() for row in rows]
    return [lz4.block.compress(row) for row in rows]


def unpack(stored: Iterable[bytes], size: int) -> np.ndarray:
    """Returns the bytes [N, size] that `pack` was given."""
    rows = stored if size < _LEAST_COMPRESSED_BYTES else map(lz4.block.decompress, stored)
    return np.frombuffer(bytearray().join(rows), np.uint8).reshape(-1, size)


def pieces(count: int, size: int) -> Iterator[slice]:
    """Splits `count` rows of `size` bytes into pieces that are small enough to unpack at once."""
    step = max(1, _PIECE_BYTES // size)
    return (slice(start, start + step) for start in range(0, count, step))
