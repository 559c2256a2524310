"""Takes measurements at each line of a run's metrics, and stops the run when it has enough."""

import contextlib
from collections.abc import Callable
from typing import Any

import psutil

from rl_core.training.callbacks import Callback
from rl_core.training.run import Run


class Observer(Callback):
    """Calls `measure` at each log line once the run is warm, and stops the run after `seconds`."""

    def __init__(
        self,
        seconds: float,
        measure: Callable[[], dict[str, float]],
        is_warm: Callable[[Any], bool] = lambda line: True,
    ) -> None:
        self._seconds, self._measure, self._is_warm = seconds, measure, is_warm
        self.samples: list[dict[str, Any]] = []

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        if not run.stopping.is_set() and (self.samples or self._is_warm(metrics)):
            self.samples.append({**metrics, **self._measure()})
            if self.change("seconds") >= self._seconds:
                run.stop()

    def change(self, name: str, first: int = 0, last: int = -1) -> float:
        """Returns how much the metric `name` changed between two samples."""
        return self.samples[last][name] - self.samples[first][name]


def usage() -> dict[str, float]:
    """Returns the CPU seconds and the resident bytes of this process and its children."""
    totals = {"cpu": 0.0, "memory": 0.0}
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            totals["cpu"] += sum(process.cpu_times()[:2])
            totals["memory"] += process.memory_info().rss
    return totals
