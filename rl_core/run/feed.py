"""Brings batches from Reverb to the learner: when asked, or ahead of time."""

import concurrent.futures
import queue
import threading
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from rl_core.trajectory import Unroll
from rl_core.transport.server import UnrollServer

Records = Callable[[float], np.ndarray | None]

_POLL_SECONDS = 0.1


class Feed:
    """Adds no policy lag."""

    def __init__(self, records: Records, server: UnrollServer) -> None:
        self._records, self._server = records, server

    def fresh(self, timeout: float) -> Unroll | None:
        records = self._records(timeout)
        return None if records is None else self._server.format.unpack(records)

    def replay(self, count: int) -> Unroll | None:
        return self._server.replay(count)

    def close(self) -> None:
        pass


class PrefetchingFeed(Feed):
    """Unpacks up to `depth` batches side by side, in order, and puts their observations on the device.

    Pixels are still bytes there. Each batch held adds one update of policy lag.
    """

    def __init__(self, records: Records, server: UnrollServer, depth: int, device: str) -> None:
        super().__init__(records, server)
        self._device = device
        self._room, self._closed = threading.Semaphore(depth), threading.Event()
        self._ready: queue.SimpleQueue[concurrent.futures.Future] = queue.SimpleQueue()
        self._replayed: dict[int, concurrent.futures.Future] = {}
        self._helpers = concurrent.futures.ThreadPoolExecutor(depth + 1, "unpack")
        self._reader = threading.Thread(target=self._read, name="prefetch", daemon=True)
        self._reader.start()

    def fresh(self, timeout: float) -> Unroll | None:
        try:
            batch = self._ready.get(timeout=timeout)
        except queue.Empty:
            return None
        self._room.release()
        return batch.result()

    def replay(self, count: int) -> Unroll | None:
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
                if (records := self._records(_POLL_SECONDS)) is None:
                    self._room.release()
                else:
                    self._ready.put(self._helpers.submit(self._unpack, records))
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
