"""What a learner posts for actors in other processes: its terms, its weights, and its farewell.

Each is an array of bytes in a table of one item. Nothing is pickled. Every table's name ends in a token
that is new at each start, so an actor of an earlier learner can put nothing into a later one's tables.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import reverb
import tensorflow as tf

from rl_core.acting.weights import Weights
from rl_core.transport.writer import flush_patiently

TERMS, WEIGHTS, FAREWELL = "terms", "weights", "farewell"


class WeightFormat:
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


def pack_terms(terms: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(json.dumps(terms).encode(), np.uint8)


def unpack_terms(data: np.ndarray) -> dict[str, Any]:
    return json.loads(data.tobytes())


class Noticeboard:
    """The learner's side."""

    def __init__(self, token: str) -> None:
        self.tables = {
            kind: reverb.Table(
                f"{kind}/{token}",
                sampler=reverb.selectors.Lifo(),
                remover=reverb.selectors.Fifo(),
                max_size=1,
                rate_limiter=reverb.rate_limiters.MinSize(1),
            )
            for kind in (TERMS, WEIGHTS, FAREWELL)
        }

    def post(self, client: reverb.Client, kind: str, data: np.ndarray) -> None:
        writer = client.trajectory_writer(num_keep_alive_refs=1, validate_items=False)
        try:
            writer.append(data)
            writer.create_item(self.tables[kind].name, 1.0, writer.history[-1])
            flush_patiently(writer)
        finally:
            writer.close()

    def times_read(self, kind: str) -> int:
        return self.tables[kind].info.rate_limiter_info.sample_stats.completed
