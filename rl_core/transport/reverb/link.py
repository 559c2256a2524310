"""An actor's side of a learner in another process. No call here outlasts a few seconds, or `close`."""

import concurrent.futures
import socket
import threading
import time
from typing import Any, NamedTuple

import numpy as np
import reverb

from rl_core.errors import InputError
from rl_core.transport.base import LinkError, Weights
from rl_core.transport.records import RecordFormat
from rl_core.transport.reverb.listening import bypass_proxies
from rl_core.transport.reverb.notices import HANDSHAKE, SHUTDOWN, WEIGHTS, WeightFormat, unpack_handshake
from rl_core.transport.reverb.writer import ReverbWriter

_ANSWER_SECONDS, _SMALL_READ_SECONDS, _POLL_SECONDS = 1, 3.0, 0.02


class LearnerStatus(NamedTuple):
    token: str
    posts: dict[str, int]
    """How many items each of its tables has taken."""


class LearnerLink:
    """Connects an actor to one start of the learner: the one that `find` found."""

    def __init__(self, host: str, port: int) -> None:
        bypass_proxies(host)
        self._host, self._port, self.address = host, port, f"{host}:{port}"
        self._closed = threading.Event()
        self._weights_seen = 0
        self.obstacle = "no answer"
        """Why `find` last failed."""

    def find(self) -> dict[str, Any] | None:
        """Connects, and returns the learner's handshake, or None if it is not there yet."""
        try:
            # gRPC waits ever longer between attempts, so it gets its first only when the port is open.
            self._probe_port()
            self._client = reverb.Client(self.address)
            if (status := self.status()) is None:
                raise LinkError("it does not answer as Reverb does")
            if HANDSHAKE not in status.posts:
                raise InputError(f"The run at {self.address} takes no actors. Start it with --role=learner.")
            self.token, self._kinds = status
            return unpack_handshake(self._read(HANDSHAKE, _SMALL_READ_SECONDS))
        except (OSError, LinkError) as error:
            self.obstacle = getattr(error, "strerror", None) or str(error)
            return None

    def status(self) -> LearnerStatus | None:
        """Asks the learner for its status. Returns None if there is no answer."""
        try:
            tables = self._client.server_info(timeout=_ANSWER_SECONDS)
        except (reverb.errors.ReverbError, RuntimeError):
            return None
        posts = {
            name.partition("/")[0]: table.rate_limiter_info.insert_stats.completed
            for name, table in tables.items()
        }
        return LearnerStatus(next(iter(tables)).partition("/")[2], posts)

    def is_refused(self) -> bool:
        """Returns whether the learner's host says that nothing listens. A cut link says nothing."""
        try:
            self._probe_port()
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
        return False

    def writer(self, record_format: RecordFormat) -> ReverbWriter:
        tables = [f"{kind}/{self.token}" for kind in ("queue", "replay") if kind in self._kinds]
        return ReverbWriter(self.address, tables, record_format)

    def new_weights(self, weight_format: WeightFormat, timeout: float) -> tuple[int, Weights] | None:
        """Fetches weights only if some have been posted since the last fetch."""
        deadline = time.monotonic() + timeout
        while (status := self.status()) is None or status.posts.get(WEIGHTS, 0) <= self._weights_seen:
            if time.monotonic() >= deadline or self._closed.wait(_POLL_SECONDS):
                return None
        self._weights_seen = status.posts[WEIGHTS]
        return weight_format.unpack(self._read(WEIGHTS, float("inf")))

    def acknowledge_shutdown(self) -> None:
        """Lets the learner exit without waiting for this actor."""
        self._start_read(SHUTDOWN).exception(_SMALL_READ_SECONDS)

    def close(self) -> None:
        self._closed.set()

    def _probe_port(self) -> None:
        socket.create_connection((self._host.strip("[]"), self._port), _ANSWER_SECONDS).close()

    def _read(self, kind: str, seconds: float) -> np.ndarray:
        future, deadline = self._start_read(kind), time.monotonic() + seconds
        while concurrent.futures.wait([future], 0.1).not_done:
            if self._closed.is_set() or time.monotonic() > deadline:
                raise LinkError(f"its {kind} did not arrive")
        if error := future.exception():
            raise LinkError(str(error))
        return future.result()

    def _start_read(self, kind: str) -> concurrent.futures.Future:
        """Reads a notice on a thread that can be left behind, since Reverb's reads have no timeout."""
        future: concurrent.futures.Future = concurrent.futures.Future()

        def read() -> None:
            try:
                (sample,) = self._client.sample(f"{kind}/{self.token}", 1, emit_timesteps=False)
                future.set_result(sample.data[0])
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=read, name=f"read-{kind}", daemon=True).start()
        return future
