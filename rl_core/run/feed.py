"""Brings batches from Reverb to the learner: when asked, or ahead of time."""

import concurrent.futures
import queue
import threading

import numpy as np
import tensorflow as tf

from rl_core.run.crews import Crew
from rl_core.stopwatch import Stopwatch
from rl_core.trajectory import Unroll
from rl_core.transport.server import UnrollServer

_POLL_SECONDS = 0.1


class Feed:
    """Adds no policy lag."""

    def __init__(self, crew: Crew, server: UnrollServer) -> None:
        self._crew, self._server = crew, server
        self.waiting, self.reading = Stopwatch(), Stopwatch()

    def fresh(self, timeout: float) -> Unroll | None:
        with self.waiting:
            if not self._crew.has_batch(timeout):
                return None
        with self.reading:
            return self._server.format.unpack(self._crew.take())

    def replay(self, count: int) -> Unroll | None:
        with self.reading:
            return self._server.replay(count)

    def close(self) -> None:
        pass


class PrefetchingFeed(Feed):
    """Unpacks up to `depth` batches side by side, in order, and puts their observations on the device.

    Pixels are still bytes there. Each batch held adds one update of policy lag.
    """

    def __init__(self, crew: Crew, server: UnrollServer, depth: int, device: str) -> None:
        super().__init__(crew, server)
        self._device = device
        self._room, self._closed = threading.Semaphore(depth), threading.Event()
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
        self._room.release()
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
                if not self._room.acquire(timeout=_POLL_SECONDS):
                    continue
                if self._crew.has_batch(_POLL_SECONDS):
                    self._ready.put(self._helpers.submit(self._unpack, self._crew.take()))
                else:
                    self._room.release()
        except Exception as error:
            failed: concurrent.futures.Future = concurrent.futures.Future()
            failed.set_exception(error)
            self._ready.put(failed)

    def _unpack(self, records: np.ndarray) -> Unroll:
        return self._to_device(self._server.format.unpack(records))

    def _draw(self, count: int) -> Unroll | None:
        unroll = self._server.replay(count)
        return unroll and self._to_device(unroll)

    def _to_device(self, unroll: Unroll) -> Unroll:
        with tf.device(self._device):
            observation = tf.identity(tf.convert_to_tensor(unroll.steps.observation))
        return unroll._replace(steps=unroll.steps._replace(observation=observation))
