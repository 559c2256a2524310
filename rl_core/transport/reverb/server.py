"""The queue and replay as tables of a Reverb server, which lives in the learner's process."""

import secrets
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import reverb

from rl_core.algorithm import ReplayNeeds
from rl_core.settings.training import ActingSettings
from rl_core.transport.records import RecordFormat
from rl_core.transport.reverb.draining import drain_table
from rl_core.transport.reverb.local_server import LocalServer
from rl_core.transport.reverb.notices import HANDSHAKE, Notices, notice_tables, pack_handshake
from rl_core.transport.reverb.writer import ReverbWriter, flush_local

_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.001, 0.01


class ReverbTransport:
    """Implements `Transport`. With a `handshake` to post, it also serves actors in other processes."""

    def __init__(
        self,
        record_format: RecordFormat,
        settings: ActingSettings,
        replay: ReplayNeeds | None = None,
        handshake: dict[str, Any] | None = None,
    ) -> None:
        self.format, token = record_format, secrets.token_hex(4)
        queue = reverb.Table.queue(f"queue/{token}", settings.queue_batches * settings.batch_size)
        capacity, least = replay.in_unrolls(settings.unroll_length) if replay else (0, 0)
        stored = _replay_table(f"replay/{token}", capacity) if replay else None
        self._tables = [queue] + ([stored] if stored else [])
        notices = notice_tables(token) if handshake else {}
        self._server = LocalServer([*self._tables, *notices.values()], settings.port, settings.listen)
        self.port, self.address, client = self._server.port, self._server.address, self._server.client
        self.queue = _Queue(queue, client)
        self.replay = _Replay(stored, client, least, record_format) if stored else None
        self.notices = Notices(notices, client)
        if handshake:
            self.notices.post(HANDSHAKE, pack_handshake(handshake))

    def writer(self) -> ReverbWriter:
        return ReverbWriter(self.address, [table.name for table in self._tables], self.format)

    def close(self) -> None:
        self._server.close()


class _Reader:
    """Reads only what a table holds already, because a Reverb read that blocks cannot be cancelled."""

    def __init__(self, table: reverb.Table, client: reverb.Client) -> None:
        self._table, self._client = table, client

    def _read(self, count: int) -> np.ndarray | None:
        if not self._table.can_sample(count):
            return None
        samples = self._client.sample(self._table.name, count, emit_timesteps=False)
        return np.stack([sample.data[0] for sample in samples])


class _Queue(_Reader):
    @property
    def size(self) -> int:
        return self._table.info.current_size

    def wait_for(self, count: int, timeout: float) -> bool:
        started = time.monotonic()
        while not self._table.can_sample(count):
            if (waited := time.monotonic() - started) >= timeout:
                return False
            # Each poll takes the GIL from an actor, so they thin out as the wait grows.
            time.sleep(min(max(waited / 4, _SHORTEST_POLL_SECONDS), _LONGEST_POLL_SECONDS))
        return True

    def take(self, count: int) -> np.ndarray:
        if (records := self._read(count)) is None:
            raise LookupError(f"The queue does not hold {count} unrolls yet.")
        return records


class _Replay(_Reader):
    def __init__(
        self, table: reverb.Table, client: reverb.Client, least: int, record_format: RecordFormat
    ) -> None:
        super().__init__(table, client)
        # A rate limiter could hold back the first draws too, but then the last items could not be drained.
        self._least, self._is_ready = least, False
        self._format, self.layout = record_format, record_format.layout

    def sample(self, count: int) -> np.ndarray | None:
        self._is_ready = self._is_ready or self._table.info.current_size >= self._least
        return self._read(count) if self._is_ready else None

    def drain(self) -> Iterator[np.ndarray]:
        def ages(rows: np.ndarray) -> list[tuple[int, ...]]:
            return self._format.headers(rows)[["update", "serial", "env_id"]].tolist()

        return (rows for rows, _ in drain_table(self._table, self._client, ages))

    def refill(self, pieces: Iterator[np.ndarray]) -> None:
        writer = self._client.trajectory_writer(num_keep_alive_refs=1, validate_items=False)
        for records in pieces:
            for record in records:
                writer.append(record)
                writer.create_item(self._table.name, 1.0, writer.history[-1])
            flush_local(writer)
        writer.close()


def _replay_table(name: str, capacity: int) -> reverb.Table:
    return reverb.Table(
        name,
        sampler=reverb.selectors.Uniform(),
        remover=reverb.selectors.Fifo(),
        max_size=capacity,
        rate_limiter=reverb.rate_limiters.MinSize(1),
    )
