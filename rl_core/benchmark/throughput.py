"""Times a short run of the real training code."""

import io
import itertools
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from rl_core.settings.fields import override
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import Console
from rl_core.system.machine import peak_memory
from rl_core.training.callbacks import Callback
from rl_core.training.lifecycle import open_run
from rl_core.training.loop import learn
from rl_core.training.run import Run
from rl_core.training.setup import Setup

_LOG_SECONDS = 2.0
# The first lines hold tracing, and the next may live off a queue that filled meanwhile.
_WARM_UP_UPDATES, _WARM_UP_SECONDS = 4, 5.0


class Throughput(NamedTuple):
    """Holds the measurements of a timed run."""

    averages: dict[str, float]
    """Each metric, averaged over time."""
    seconds_per_update: float
    peak_memory_bytes: int


class _Timekeeper(Callback):
    """Collects lines of metrics once the run is warm, and stops it when they span `seconds`."""

    def __init__(self, seconds: float, warm_up_updates: float) -> None:
        self._seconds, self._warm_up_updates = seconds, warm_up_updates
        self.lines: list[Mapping[str, Any]] = []
        self.is_done, self.workers_memory_bytes = False, 0

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        is_warm = metrics["updates"] >= self._warm_up_updates and metrics["seconds"] >= _WARM_UP_SECONDS
        if run.stopping.is_set() or not is_warm:
            return
        self.lines.append(metrics)
        if metrics["seconds"] - self.lines[0]["seconds"] >= self._seconds:
            workers = psutil.Process().children(recursive=True)
            self.is_done, self.workers_memory_bytes = True, sum(w.memory_info().rss for w in workers)
            run.stop()


def endless(requested: TrainingSettings) -> TrainingSettings:
    """Returns the settings of a run that goes on until it has been timed."""
    return override(requested, total_frames=10**15, log_seconds=_LOG_SECONDS, save_buffers=False)


def measure_throughput(setup: Setup, seconds: float, stop: threading.Event) -> Throughput | None:
    """Times `seconds` of an `endless` run in a temporary folder. Returns None if `stop` cuts it short."""
    replay, acting = setup.algorithm.replay(setup.settings), setup.settings.acting
    updates_before_replay = replay.start_steps / (acting.batch_size * acting.unroll_length) if replay else 0
    timekeeper = _Timekeeper(seconds, updates_before_replay + (1 if acting.synchronous else _WARM_UP_UPDATES))
    with (
        tempfile.TemporaryDirectory(prefix="benchmark-") as folder,
        open_run(setup, Path(folder), stop, Console(io.StringIO())) as run,
    ):
        learn(run, [timekeeper])
    if not timekeeper.is_done:
        return None
    lines = timekeeper.lines
    elapsed = lines[-1]["seconds"] - lines[0]["seconds"]

    def average(name: str) -> float:
        return sum(b[name] * (b["seconds"] - a["seconds"]) for a, b in itertools.pairwise(lines)) / elapsed

    names = [name for name in lines[0] if all(line.get(name) is not None for line in lines)]
    return Throughput(
        {name: average(name) for name in names},
        elapsed / (lines[-1]["updates"] - lines[0]["updates"]),
        peak_memory() + timekeeper.workers_memory_bytes,
    )
