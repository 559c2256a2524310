"""Writes an actor's unrolls to a Reverb server."""

import contextlib
import secrets
from collections.abc import Iterator, Sequence

import reverb

from rl_core.errors import RunError
from rl_core.system.timing import Timeout
from rl_core.trajectory import Unroll
from rl_core.transport.base import LinkError
from rl_core.transport.records import Header, RecordFormat

_LOCAL_FLUSH_SECONDS = 120


class ReverbWriter:
    """Implements `UnrollWriter`, with one item for each record. The tables share the item's data."""

    def __init__(self, address: str, tables: Sequence[str], record_format: RecordFormat) -> None:
        self._tables = tables
        self._format = record_format
        self._sender, self._serial = secrets.randbits(63), 0
        # Validation would wait for the server with no timeout.
        self._writer = reverb.Client(address).trajectory_writer(num_keep_alive_refs=1, validate_items=False)

    def write(self, unroll: Unroll, update: int = 0, seconds_waited: float = 0.0) -> None:
        self._serial += 1
        records = self._format.pack(unroll, Header(self._sender, self._serial, update, seconds_waited))
        with _as_link_errors():
            for record in records:
                self._writer.append(record)
                newest = self._writer.history[-1]
                for table in self._tables:
                    self._writer.create_item(table, priority=1.0, trajectory=newest)

    def flush(self, timeout: float) -> bool:
        with _as_link_errors(), contextlib.suppress(reverb.errors.DeadlineExceededError):
            self._writer.flush(timeout_ms=round(1000 * timeout))
            return True
        return False

    def close(self) -> None:
        self._writer.close()


def flush_local(writer: reverb.TrajectoryWriter) -> None:
    """Flushes a writer whose table is in this process and is never full."""
    timeout = Timeout(_LOCAL_FLUSH_SECONDS)
    while not timeout.has_expired():
        with contextlib.suppress(reverb.errors.DeadlineExceededError):
            writer.flush(timeout_ms=1000)
            return
    raise RunError("Reverb has stopped taking items. The machine may be out of memory.")


@contextlib.contextmanager
def _as_link_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise LinkError(f"Reverb refused an unroll: {error}") from error
