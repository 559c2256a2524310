"""Adds up the time spent inside `with` blocks."""

import time


class Stopwatch:
    """One thread runs it; any thread may read it, also in the middle of a block."""

    def __init__(self) -> None:
        self._state: tuple[float, float | None] = (0.0, None)

    def __enter__(self) -> None:
        self._state = (self.seconds, time.monotonic())

    def __exit__(self, *exception: object) -> None:
        self._state = (self.seconds, None)

    @property
    def seconds(self) -> float:
        total, started = self._state
        return total if started is None else total + time.monotonic() - started
