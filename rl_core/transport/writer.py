"""An actor's side of the Reverb server."""

from collections.abc import Sequence

import reverb

from rl_core.trajectory import Unroll
from rl_core.transport.records import RecordFormat


class UnrollWriter:
    """Writes one item for each environment's unroll. Tables share the item's data."""

    def __init__(self, address: str, tables: Sequence[str], record_format: RecordFormat) -> None:
        self._tables = tables
        self._format = record_format
        # Validation would wait for the server with no timeout.
        self._writer = reverb.Client(address).trajectory_writer(num_keep_alive_refs=1, validate_items=False)

    def write(self, unroll: Unroll) -> None:
        """Never blocks. Only `flush` holds an actor back when the queue is full."""
        for record in self._format.pack(unroll):
            self._writer.append(record)
            for table in self._tables:
                self._writer.create_item(table, priority=1.0, trajectory=self._writer.history[-1])

    def flush(self, timeout: float) -> bool:
        """Whether the tables took everything within `timeout` seconds. If not, call again."""
        try:
            self._writer.flush(timeout_ms=round(1000 * timeout))
        except reverb.errors.DeadlineExceededError:
            return False
        return True

    def close(self) -> None:
        """Drops whatever has not been sent."""
        self._writer.close()
