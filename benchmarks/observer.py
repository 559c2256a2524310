"""Takes measurements at each line of a run's metrics, and stops the run when it has enough."""

import contextlib
import io
import threading
from collections.abc import Callable, Mapping
from typing import Any

import psutil

from rl_core.run.console import Console


class Observer(Console):
    def __init__(
        self,
        stop: threading.Event,
        seconds: float,
        measure: Callable[[], dict[str, float]],
        is_warm: Callable[[Any], bool] = lambda line: True,
    ) -> None:
        super().__init__(io.StringIO())
        self._stop, self._seconds, self._measure, self._is_warm = stop, seconds, measure, is_warm
        self.samples: list[dict[str, Any]] = []

    def show(self, line: Mapping[str, Any], total_frames: int) -> None:
        if not self._stop.is_set() and (self.samples or self._is_warm(line)):
            self.samples.append({**line, **self._measure()})
            if self.change("seconds") >= self._seconds:
                self._stop.set()

    def change(self, name: str, first: int = 0, last: int = -1) -> float:
        return self.samples[last][name] - self.samples[first][name]


def usage() -> dict[str, float]:
    """The CPU seconds and the resident bytes of this process and its children."""
    totals = {"cpu": 0.0, "memory": 0.0}
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            totals["cpu"] += sum(process.cpu_times()[:2])
            totals["memory"] += process.memory_info().rss
    return totals
