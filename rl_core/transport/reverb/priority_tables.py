"""Priority tables on Reverb."""

from collections.abc import Iterator

import numpy as np
import reverb

from rl_core.transport.base import Drawn, TableLayout, require_valid_priorities
from rl_core.transport.reverb.draining import drain_table
from rl_core.transport.reverb.local_server import LocalServer
from rl_core.transport.reverb.writer import flush_local

_SERIAL = np.dtype(np.int64)


class ReverbPriorityTables:
    """Implements `PriorityTables`, on a server of its own that stays on loopback: no actor needs it."""

    def __init__(self, layout: TableLayout) -> None:
        selectors, (count, capacity, exponent, evict_lowest) = reverb.selectors, layout
        self._tables = [
            reverb.Table(
                str(index),
                sampler=selectors.Uniform() if exponent is None else selectors.Prioritized(exponent),
                remover=selectors.MinHeap() if evict_lowest else selectors.Fifo(),
                max_size=capacity,
                rate_limiter=reverb.rate_limiters.MinSize(1),
            )
            for index in range(count)
        ]
        self._server = LocalServer(self._tables)
        # One item to a chunk, or a single survivor would keep its evicted neighbours in memory.
        self._writer = self._server.client.trajectory_writer(num_keep_alive_refs=1, validate_items=False)

    def insert(self, items: np.ndarray, serials: np.ndarray, priorities: np.ndarray, table: int = 0) -> None:
        require_valid_priorities(priorities)
        self._record = np.dtype([("serial", _SERIAL), ("item", items.dtype, items.shape[1:])])
        records = np.empty(len(items), self._record)
        records["serial"], records["item"] = serials, items
        writer, name = self._writer, str(table)
        for row, priority in zip(
            records.view(np.uint8).reshape(len(items), -1), priorities.tolist(), strict=True
        ):
            writer.append(row)
            writer.create_item(name, priority, writer.history[-1])
        flush_local(writer)

    def draw(self, count: int, table: int = 0) -> Drawn:
        if not self._tables[table].can_sample(1):  # The call below has no timeout.
            raise LookupError(f"Table {table} is empty.")
        samples = list(self._server.client.sample(str(table), count, emit_timesteps=False))
        records = np.stack([sample.data[0] for sample in samples]).view(self._record)[:, 0]
        keys = np.array([sample.info.key for sample in samples], np.uint64)
        return Drawn(records["item"], records["serial"], keys)

    def reprioritise(self, keys: np.ndarray, priorities: np.ndarray, table: int = 0) -> None:
        require_valid_priorities(priorities)
        self._server.client.mutate_priorities(
            str(table), dict(zip(keys.tolist(), priorities.tolist(), strict=True))
        )

    def drain(self, table: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        def serials(rows: np.ndarray) -> list[int]:
            return rows.view(self._record)["serial"].ravel().tolist()

        for rows, priorities in drain_table(self._tables[table], self._server.client, serials):
            records = rows.view(self._record)[:, 0]
            yield records["item"], records["serial"], priorities

    def close(self) -> None:
        self._writer.close()
        self._server.close()
