"""The Reverb server, which lives in the learner's process, and the learner's side of it."""

import math
import time

import numpy as np
import reverb

from rl_core.algorithm import ReplayNeeds
from rl_core.settings.training import ActingSettings
from rl_core.trajectory import Unroll
from rl_core.transport.local_server import LocalServer
from rl_core.transport.records import RecordFormat
from rl_core.transport.writer import UnrollWriter

_POLL_SECONDS = 0.001


class UnrollServer:
    """A bounded queue of unrolls, each of which the learner gets exactly once, and optional replay.

    The learner reads only what is already there. So no read can block, and no prefetcher holds
    unrolls that would add to the policy lag or be lost with it.
    """

    def __init__(
        self, record_format: RecordFormat, settings: ActingSettings, replay: ReplayNeeds | None = None
    ) -> None:
        self._format = record_format
        self._queue = reverb.Table.queue("queue", settings.queue_batches * settings.batch_size)
        self._replay = _replay_table(replay, settings.unroll_length) if replay else None
        self._tables = [self._queue] + ([self._replay] if self._replay else [])
        self._server = LocalServer(self._tables, settings.port, settings.listen)
        self.port = self._server.port

    def writer(self) -> UnrollWriter:
        return UnrollWriter(self._server.address, [table.name for table in self._tables], self._format)

    def wait_for(self, count: int, timeout: float) -> bool:
        """Whether the queue held `count` unrolls within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while not self._queue.can_sample(count):
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def take(self, count: int) -> Unroll:
        """Removes the `count` oldest unrolls, once `wait_for` has found them."""
        return self._read(self._queue, count)

    def replay(self, count: int) -> Unroll | None:
        """Draws `count` unrolls, or None if there is no replay or it holds too little so far."""
        is_ready = self._replay is not None and self._replay.can_sample(count)
        return self._read(self._replay, count) if is_ready else None

    def close(self) -> None:
        self._server.close()

    def _read(self, table: reverb.Table, count: int) -> Unroll:
        if not table.can_sample(count):  # The call below has no timeout.
            raise LookupError(f"The {table.name} table cannot supply {count} unrolls yet.")
        samples = self._server.client.sample(table.name, count, emit_timesteps=False)
        return self._format.unpack(np.stack([sample.data[0] for sample in samples]))


def _replay_table(needs: ReplayNeeds, unroll_length: int) -> reverb.Table:
    return reverb.Table(
        "replay",
        sampler=reverb.selectors.Uniform(),
        remover=reverb.selectors.Fifo(),
        max_size=math.ceil(needs.capacity_steps / unroll_length),
        rate_limiter=reverb.rate_limiters.MinSize(max(1, math.ceil(needs.start_steps / unroll_length))),
    )
