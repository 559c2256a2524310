"""Times a short run of the real training code."""

import io
import itertools
import resource
import tempfile
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import psutil

from rl_core.algorithm import Algorithm
from rl_core.run.console import Console
from rl_core.run.training import train
from rl_core.settings.fields import override
from rl_core.settings.training import TrainingSettings

_LOG_SECONDS = 2.0
# The first lines hold tracing, and the next may live off a queue that filled meanwhile.
_WARM_UP_UPDATES, _WARM_UP_SECONDS = 4, 5.0


class Throughput(NamedTuple):
    averages: dict[str, float]
    """Each metric, averaged over time."""
    seconds_per_update: float
    peak_memory_bytes: int


class _Timekeeper(Console):
    """Collects lines of metrics in place of showing them, and stops the run when it has enough."""

    def __init__(self, seconds: float, warm_up_updates: float, stop: threading.Event) -> None:
        super().__init__(io.StringIO())
        self._seconds, self._warm_up_updates, self._stop = seconds, warm_up_updates, stop
        self.lines: list[Mapping[str, Any]] = []
        self.workers_memory_bytes = 0

    def show(self, line: Mapping[str, Any], total_frames: int) -> None:
        if (
            self._stop.is_set()
            or line["updates"] < self._warm_up_updates
            or line["seconds"] < _WARM_UP_SECONDS
        ):
            return
        self.lines.append(line)
        if line["seconds"] - self.lines[0]["seconds"] >= self._seconds:
            workers = psutil.Process().children(recursive=True)
            self.workers_memory_bytes = sum(worker.memory_info().rss for worker in workers)
            self._stop.set()


def measure_throughput(
    algorithm: Algorithm, settings: TrainingSettings, seconds: float, stop: threading.Event
) -> Throughput | None:
    """Trains in a temporary folder for `seconds` after warming up. None if `stop` cuts it short."""
    finished = _AlsoSetBy(stop)
    replay, acting = algorithm.replay(settings), settings.acting
    updates_before_replay = replay.start_steps / (acting.batch_size * acting.unroll_length) if replay else 0
    warm_up_updates = updates_before_replay + (1 if acting.synchronous else _WARM_UP_UPDATES)
    timekeeper = _Timekeeper(seconds, warm_up_updates, finished)
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        settings = override(settings, run_dir=folder, total_frames=10**15, log_seconds=_LOG_SECONDS)
        train(algorithm, settings, finished, timekeeper)
    if stop.is_set():
        return None
    lines = timekeeper.lines
    elapsed = lines[-1]["seconds"] - lines[0]["seconds"]

    def average(name: str) -> float:
        return sum(b[name] * (b["seconds"] - a["seconds"]) for a, b in itertools.pairwise(lines)) / elapsed

    names = [name for name in lines[0] if all(line.get(name) is not None for line in lines)]
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Throughput(
        {name: average(name) for name in names},
        elapsed / (lines[-1]["updates"] - lines[0]["updates"]),
        peak + timekeeper.workers_memory_bytes,
    )


class _AlsoSetBy(threading.Event):
    def __init__(self, other: threading.Event) -> None:
        super().__init__()
        self._other = other

    def is_set(self) -> bool:
        return super().is_set() or self._other.is_set()
