"""Reads the learner's batches from the transport, on demand or ahead of time."""

import concurrent.futures
import queue
import threading

import numpy as np
import tensorflow as tf

from rl_core.system.timing import Stopwatch
from rl_core.training.actors import ActorGroup
from rl_core.trajectory import Unroll
from rl_core.transport.base import Transport

_POLL_SECONDS = 0.1


class BatchReader:
    """Reads each batch on demand, without prefetching."""

    def __init__(self, actors: ActorGroup, transport: Transport) -> None:
        self._actors, self._transport = actors, transport
        self.waiting, self.reading = Stopwatch(), Stopwatch()

    def fresh(self, timeout: float) -> Unroll | None:
        """Returns the next batch from the actors, or None if none comes within `timeout` seconds."""
        with self.waiting:
            if not self._actors.wait_for_batch(timeout):
                return None
        with self.reading:
            return self._transport.format.unpack(self._actors.take_batch())

    def replay(self, count: int) -> Unroll | None:
        """Draws `count` stored unrolls, or None if there is no replay or it holds too few."""
        with self.reading:
            return self._draw(count)

    def close(self) -> None:
        pass

    def _draw(self, count: int) -> Unroll | None:
        records = self._transport.replay.sample(count) if self._transport.replay else None
        return None if records is None else self._transport.format.unpack(records)


class PrefetchingReader(BatchReader):
    """Unpacks up to `depth` batches side by side, in order, and puts their observations on the device.

    Pixels are still bytes there. Each batch held adds one update of policy lag.
    """

    def __init__(self, actors: ActorGroup, transport: Transport, depth: int, device: str) -> None:
        super().__init__(actors, transport)
        self._device = device
        self._slots, self._closed = threading.Semaphore(depth), threading.Event()
        self._ready: queue.SimpleQueue[concurrent.futures.Future] = queue.SimpleQueue()
        self._replayed: dict[int, concurrent.futures.Future] = {}
        self._helpers = concurrent.futures.ThreadPoolExecutor(depth + 1, "unpack")
        self._reader = threading.Thread(target=self._read, name="prefetch", daemon=True)
        self._reader.start()

    def fresh(self, timeout: float) -> Unroll | None:
        try:
            with self.waiting:
                batch = self._ready.get(timeout=timeout)
        except queue.Empty:
            return None
        self._slots.release()
        with self.reading:
            return batch.result()

    def replay(self, count: int) -> Unroll | None:
        with self.reading:
            drawn = self._replayed[count].result() if count in self._replayed else None
            self._replayed[count] = self._helpers.submit(self._draw, count)
            return drawn or self._draw(count)

    def close(self) -> None:
        self._closed.set()
        self._reader.join()
        self._helpers.shutdown()

    def _read(self) -> None:
        try:
            while not self._closed.is_set():
                if not self._slots.acquire(timeout=_POLL_SECONDS):
                    continue
                if self._actors.wait_for_batch(_POLL_SECONDS):
                    self._ready.put(self._helpers.submit(self._unpack, self._actors.take_batch()))
                else:
                    self._slots.release()
        except Exception as error:
            failed: concurrent.futures.Future = concurrent.futures.Future()
            failed.set_exception(error)
            self._ready.put(failed)

    def _unpack(self, records: np.ndarray) -> Unroll:
        return self._to_device(self._transport.format.unpack(records))

    def _draw(self, count: int) -> Unroll | None:
        unroll = super()._draw(count)
        return unroll and self._to_device(unroll)

    def _to_device(self, unroll: Unroll) -> Unroll:
        with tf.device(self._device):
            observation = tf.identity(tf.convert_to_tensor(unroll.steps.observation))
        return unroll._replace(steps=unroll.steps._replace(observation=observation))
