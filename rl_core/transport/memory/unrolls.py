"""The queue and replay, shared by the threads of one process."""

import collections
import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rl_core.algorithm import ReplayNeeds
from rl_core.settings.training import ActingSettings
from rl_core.trajectory import Unroll
from rl_core.transport.memory.packing import pack, pieces, unpack
from rl_core.transport.records import Header, RecordFormat


class MemoryTransport:
    """Implements `Transport`.

    Records enter replay as the learner takes them, in the order of their environments. So no race between
    actors decides what a seed draws.
    """

    def __init__(
        self, record_format: RecordFormat, settings: ActingSettings, replay: ReplayNeeds | None, seed: int
    ) -> None:
        self.format = record_format
        self.replay = replay and MemoryReplay(*replay.in_unrolls(settings.unroll_length), record_format, seed)
        self.queue = _Queue(settings.queue_batches * settings.batch_size, self.replay)

    def writer(self) -> "_Writer":
        return _Writer(self.queue, self.format, packs=self.replay is not None)

    def close(self) -> None:
        if self.replay:
            self.replay.clear()


class _Entry(NamedTuple):
    writer: "_Writer"
    env_id: int
    record: np.ndarray
    packed: bytes
    """The record as replay stores it. Actors pack it, to spare the learner."""


class MemoryReplay:
    """Implements `ReplayBuffer`."""

    def __init__(self, capacity: int, least: int, record_format: RecordFormat, seed: int) -> None:
        self._capacity, self._least, self._record_size = capacity, least, record_format.size
        self.layout = record_format.layout
        self._generator, self._lock = np.random.default_rng(seed), threading.Lock()
        self.clear()

    def clear(self) -> None:
        self._ring: dict[int, bytes] = {}
        self._added = 0

    def add(self, packed: Iterable[bytes]) -> None:
        with self._lock:
            for record in packed:
                self._ring[self._added % self._capacity] = record
                self._added += 1

    def drain(self) -> Iterator[np.ndarray]:
        serials = range(self._added - len(self._ring), self._added)
        for piece in pieces(len(serials), self._record_size):
            yield unpack(
                [self._ring[serial % self._capacity] for serial in serials[piece]], self._record_size
            )

    def refill(self, pieces: Iterator[np.ndarray]) -> None:
        for records in pieces:
            self.add(pack(records))

    def sample(self, count: int) -> np.ndarray | None:
        with self._lock:
            if len(self._ring) < self._least:
                return None
            drawn = [
                self._ring[slot] for slot in self._generator.integers(len(self._ring), size=count).tolist()
            ]
        return unpack(drawn, self._record_size)


class _Queue:
    """Holds `capacity` records. Those that do not fit yet wait their turn, first come, first served."""

    def __init__(self, capacity: int, replay: MemoryReplay | None) -> None:
        self._capacity, self._replay = capacity, replay
        self._held: collections.deque[_Entry] = collections.deque()
        self._waiting: collections.deque[_Entry] = collections.deque()
        self._waiting_from: collections.Counter[_Writer] = collections.Counter()
        self._changed = threading.Condition()

    @property
    def size(self) -> int:
        return len(self._held)

    def wait_for(self, count: int, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: len(self._held) >= count, timeout)

    def take(self, count: int) -> np.ndarray:
        with self._changed:
            if len(self._held) < count:
                raise LookupError(f"The queue does not hold {count} unrolls yet.")
            entries = [self._held.popleft() for _ in range(count)]
            self._admit()
        if self._replay:
            self._replay.add(entry.packed for entry in sorted(entries, key=lambda entry: entry.env_id))
        return np.stack([entry.record for entry in entries])

    def offer(self, entries: list[_Entry]) -> None:
        with self._changed:
            self._waiting.extend(entries)
            self._waiting_from.update(entry.writer for entry in entries)
            self._admit()

    def wait_until_admitted(self, writer: "_Writer", timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting_from[writer], timeout)

    def withdraw(self, writer: "_Writer") -> None:
        with self._changed:
            self._waiting = collections.deque(e for e in self._waiting if e.writer is not writer)
            del self._waiting_from[writer]

    def _admit(self) -> None:
        while self._waiting and len(self._held) < self._capacity:
            self._held.append(entry := self._waiting.popleft())
            self._waiting_from[entry.writer] -= 1
        self._changed.notify_all()


class _Writer:
    def __init__(self, queue: _Queue, record_format: RecordFormat, packs: bool) -> None:
        self._queue, self._format, self._packs = queue, record_format, packs
        self._serial = 0

    def write(self, unroll: Unroll, update: int = 0, seconds_waited: float = 0.0) -> None:
        self._serial += 1
        records = self._format.pack(unroll, Header(id(self), self._serial, update, seconds_waited))
        packed = pack(records) if self._packs else [b""] * len(records)
        self._queue.offer(
            [_Entry(self, *row) for row in zip(unroll.env_id.tolist(), records, packed, strict=True)]
        )

    def flush(self, timeout: float) -> bool:
        return self._queue.wait_until_admitted(self, timeout)

    def close(self) -> None:
        self._queue.withdraw(self)
