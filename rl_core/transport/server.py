"""The Reverb server, which lives in the learner's process, and the learner's side of it."""

import math
import secrets
import time
from typing import Any

import numpy as np
import reverb

from rl_core.algorithm import ReplayNeeds
from rl_core.settings.training import ActingSettings
from rl_core.trajectory import Unroll
from rl_core.transport.local_server import LocalServer
from rl_core.transport.notices import TERMS, Noticeboard, pack_terms
from rl_core.transport.records import RecordFormat
from rl_core.transport.writer import UnrollWriter

_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.001, 0.01


class UnrollServer:
    """A bounded queue of unrolls, each of which the learner takes once, and optional replay.

    The learner reads only what is already there, because a read that blocks cannot be cancelled.
    """

    def __init__(
        self,
        record_format: RecordFormat,
        settings: ActingSettings,
        replay: ReplayNeeds | None = None,
        terms: dict[str, Any] | None = None,
    ) -> None:
        """With `terms` to post, it serves actors in other processes."""
        self.format, token = record_format, secrets.token_hex(4)
        self._queue = reverb.Table.queue(f"queue/{token}", settings.queue_batches * settings.batch_size)
        self._replay = _replay_table(f"replay/{token}", replay, settings.unroll_length) if replay else None
        self._tables = [self._queue] + ([self._replay] if self._replay else [])
        self._board = Noticeboard(token)
        notices = self._board.tables.values() if terms else []
        self._server = LocalServer([*self._tables, *notices], settings.port, settings.listen)
        self.port, self.address = self._server.port, self._server.address
        if terms:
            self.post(TERMS, pack_terms(terms))

    def writer(self) -> UnrollWriter:
        return UnrollWriter(self.address, [table.name for table in self._tables], self.format)

    def post(self, kind: str, data: np.ndarray) -> None:
        self._board.post(self._server.client, kind, data)

    def times_read(self, kind: str) -> int:
        return self._board.times_read(kind)

    @property
    def queued(self) -> int:
        return self._queue.info.current_size

    def wait_for(self, count: int, timeout: float) -> bool:
        """Whether the queue held `count` unrolls within `timeout` seconds."""
        started = time.monotonic()
        while not self._queue.can_sample(count):
            if (waited := time.monotonic() - started) >= timeout:
                return False
            # Each look takes the GIL from an actor, so they thin out as the wait grows.
            time.sleep(min(max(waited / 4, _SHORTEST_POLL_SECONDS), _LONGEST_POLL_SECONDS))
        return True

    def take(self, count: int) -> Unroll:
        """Removes the `count` oldest unrolls, once `wait_for` has found them."""
        return self.format.unpack(self.take_records(count))

    def take_records(self, count: int) -> np.ndarray:
        return self._read(self._queue, count)

    def replay(self, count: int) -> Unroll | None:
        """Draws `count` unrolls, or None if there is no replay or it holds too little so far."""
        is_ready = self._replay is not None and self._replay.can_sample(count)
        return self.format.unpack(self._read(self._replay, count)) if is_ready else None

    def close(self) -> None:
        self._server.close()

    def _read(self, table: reverb.Table, count: int) -> np.ndarray:
        if not table.can_sample(count):  # The call below has no timeout.
            raise LookupError(f"The {table.name} table cannot supply {count} unrolls yet.")
        samples = self._server.client.sample(table.name, count, emit_timesteps=False)
        return np.stack([sample.data[0] for sample in samples])


def _replay_table(name: str, needs: ReplayNeeds, unroll_length: int) -> reverb.Table:
    return reverb.Table(
        name,
        sampler=reverb.selectors.Uniform(),
        remover=reverb.selectors.Fifo(),
        max_size=math.ceil(needs.capacity_steps / unroll_length),
        rate_limiter=reverb.rate_limiters.MinSize(max(1, math.ceil(needs.start_steps / unroll_length))),
    )
