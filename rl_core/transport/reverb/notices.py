"""What a learner posts for actors in other processes: its handshake, its weights and its shutdown notice.

Each is an array of bytes in a table of one item. Nothing is pickled. Every table's name ends in a token
that is new at each start, so an actor of an earlier learner can put nothing into a later one's tables.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import reverb
import tensorflow as tf

from rl_core.transport.base import Weights
from rl_core.transport.reverb.writer import flush_local

# The names are part of the protocol, which running actors of an earlier release also speak.
HANDSHAKE, WEIGHTS, SHUTDOWN = "terms", "weights", "farewell"


class WeightFormat:
    """Packs a network's weights into one array of bytes, and back."""

    def __init__(self, variables: Sequence[tf.Variable]) -> None:
        fields = [(f"v{i}", v.dtype.as_numpy_dtype, tuple(v.shape)) for i, v in enumerate(variables)]
        self._dtype = np.dtype([("update", np.int64), ("version", np.int64), *fields], align=True)
        self.size = self._dtype.itemsize

    def pack(self, update: int, weights: Weights) -> np.ndarray:
        record = (update, weights.version, *map(np.asarray, weights.tensors))
        return np.array([record], self._dtype).view(np.uint8)

    def unpack(self, data: np.ndarray) -> tuple[int, Weights]:
        update, version, *arrays = data.view(self._dtype)[0]
        return int(update), Weights(int(version), [tf.constant(array) for array in arrays])


def pack_handshake(handshake: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(json.dumps(handshake).encode(), np.uint8)


def unpack_handshake(data: np.ndarray) -> dict[str, Any]:
    return json.loads(data.tobytes())


def notice_tables(token: str) -> dict[str, reverb.Table]:
    """Returns a table of one item for each kind of notice."""
    return {
        kind: reverb.Table(
            f"{kind}/{token}",
            sampler=reverb.selectors.Lifo(),
            remover=reverb.selectors.Fifo(),
            max_size=1,
            rate_limiter=reverb.rate_limiters.MinSize(1),
        )
        for kind in (HANDSHAKE, WEIGHTS, SHUTDOWN)
    }


class Notices:
    """Posts the learner's notices to the tables of a running server."""

    def __init__(self, tables: dict[str, reverb.Table], client: reverb.Client) -> None:
        self._tables, self._client = tables, client

    def post(self, kind: str, data: np.ndarray) -> None:
        """Replaces the notice of that kind."""
        writer = self._client.trajectory_writer(num_keep_alive_refs=1, validate_items=False)
        try:
            writer.append(data)
            writer.create_item(self._tables[kind].name, 1.0, writer.history[-1])
            flush_local(writer)
        finally:
            writer.close()

    def times_read(self, kind: str) -> int:
        return self._tables[kind].info.rate_limiter_info.sample_stats.completed
