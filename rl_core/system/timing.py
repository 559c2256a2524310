"""A stopwatch and a timeout."""

import time

_LONGEST_GAP_SECONDS = 3.0


class Stopwatch:
    """Adds up the time spent inside `with` blocks.

    One thread runs it. Any thread may read it, also in the middle of a block.
    """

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


class Timeout:
    """Counts down `seconds`, but not while the process is paused, as with Ctrl-Z."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.reset()

    def reset(self) -> None:
        self._left, self._checked_at = self._seconds, time.monotonic()

    def has_expired(self) -> bool:
        """Returns whether the time is up. Call it every few seconds: a longer gap counts as a pause."""
        now = time.monotonic()
        self._left -= min(now - self._checked_at, _LONGEST_GAP_SECONDS)
        self._checked_at = now
        return self._left < 0
