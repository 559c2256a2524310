"""What runs inside Ray's workers."""

import contextlib
import io
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ray

from rl_core.cluster.jobs import run_pickled
from rl_core.system.machine import use_cpus, use_gpus
from rl_core.system.watchdog import Watchdog

EXCHANGE_SECONDS = 0.5

_watchdog: Watchdog | None = None


class Relay:
    """A Ray actor that carries what jobs print to the launcher, and its request to stop to them."""

    def __init__(self) -> None:
        self._printed, self._is_stopping = "", False

    def exchange(self, printed: str) -> bool:
        """Stores a job's output, and returns whether the job should stop."""
        self._printed += printed
        return self._is_stopping

    def collect(self) -> str:
        """Returns the output stored since the last call."""
        printed, self._printed = self._printed, ""
        return printed

    def stop(self) -> None:
        self._is_stopping = True


def sees(path: Path) -> bool:
    """Returns whether `path` exists on the node that runs this."""
    return path.exists()


def run_job(pickled: bytes, cpus: int, relay: Any = None) -> Any:
    """Runs a job in a Ray worker, given the pickled pair of the job and its arguments.

    Without a relay the job is never asked to stop, and what it prints stays in Ray's logs.
    """
    global _watchdog
    _watchdog = _watchdog or Watchdog()
    use_cpus(cpus)
    if not ray.get_gpu_ids():  # Ray would show such a task every GPU of its node.
        use_gpus([])
    _watchdog.stop.clear()
    with _relaying(relay, _watchdog.stop) if relay else contextlib.nullcontext():
        return run_pickled(pickled, _watchdog.stop)


class _Outbox(io.TextIOBase):
    def __init__(self) -> None:
        self.parts: list[str] = []

    def write(self, text: str) -> int:
        self.parts.append(text)
        return len(text)

    def take(self) -> str:
        return "".join(self.parts.pop(0) for _ in range(len(self.parts)))


@contextlib.contextmanager
def _relaying(relay: Any, stop: threading.Event) -> Iterator[None]:
    outbox, has_ended = _Outbox(), threading.Event()

    def exchange() -> None:
        with contextlib.suppress(ray.exceptions.RayError):
            while not has_ended.wait(EXCHANGE_SECONDS):
                if ray.get(relay.exchange.remote(outbox.take())):
                    stop.set()
            ray.get(relay.exchange.remote(outbox.take()))
        stop.set()

    thread = threading.Thread(target=exchange, name="relay", daemon=True)
    thread.start()
    try:
        with contextlib.redirect_stdout(outbox):  # type: ignore[type-var, unused-ignore]
            yield
    finally:
        has_ended.set()
        thread.join()
