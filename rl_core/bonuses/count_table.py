"""Counts visits to keys in a table of fixed size."""

import hashlib

import numpy as np
import tensorflow as tf

from rl_core.ops.replicas import HOST

_ROWS, _MOST = 4, np.iinfo(np.int32).max


def digests(rows: np.ndarray) -> np.ndarray:
    """Returns a 64-bit key for the bytes of each of `rows` [N, ...], the same in every process."""
    flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
    return np.frombuffer(b"".join(hashlib.blake2b(row.data, digest_size=8).digest() for row in flat), "<u8")


class CountTable(tf.Module):
    """A count-min sketch with conservative updates (Estan and Varghese, 2002). It takes 16 bytes a column.

    A key has a cell in each of four rows, and its count is the least of them. So no count is ever too low,
    and one is too high only if other keys share all four of its cells.
    """

    def __init__(self, columns: int) -> None:
        super().__init__()
        self._columns = columns
        with tf.device(HOST):
            self.cells = tf.Variable(tf.zeros(_ROWS * columns, tf.int32), trainable=False)

    def add(self, keys: np.ndarray) -> np.ndarray:
        """Counts keys [T, B] a row at a time. Returns each one's count once its own row is in."""
        distinct, places = np.unique(keys, return_inverse=True)
        cells, places = self._cells_of(distinct), places.reshape(keys.shape)
        totals = self.cells.sparse_read(cells).numpy().min(axis=1).astype(np.int64)
        counts = np.empty(keys.shape, np.int64)
        for row, own in enumerate(places):
            np.add.at(totals, own, 1)
            counts[row] = totals[own]
        raised = np.minimum(totals, _MOST).astype(np.int32).repeat(_ROWS)
        tf.raw_ops.ResourceScatterMax(resource=self.cells.handle, indices=cells.ravel(), updates=raised)
        return counts

    def _cells_of(self, keys: np.ndarray) -> np.ndarray:
        """Returns [N, 4] cells. The key's two halves stand in for four hashes."""
        first, step = (half.astype(np.int64)[:, None] for half in np.divmod(keys, np.uint64(2**32)))
        rows = np.arange(_ROWS)
        return rows * self._columns + (first + rows * step) % self._columns
