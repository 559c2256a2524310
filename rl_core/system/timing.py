"""A clock that stands still while the process is paused, a stopwatch and a timeout."""

import threading
import time

_LONGEST_GAP_SECONDS = 3.0
_TICK_SECONDS, _LEAST_PAUSE_SECONDS = 0.1, 1.0


class _RunningClock:
    """Tells the time without the pauses, as by SIGSTOP. A thread ticks, and a gap in its ticks is a pause."""

    def __init__(self) -> None:
        self._lock, self._is_ticking = threading.Lock(), False
        self._paused, self._ticked_at, self._cpu_seconds = 0.0, -_LEAST_PAUSE_SECONDS, 0.0

    def __call__(self) -> float:
        if (now := time.monotonic()) - self._ticked_at >= _LEAST_PAUSE_SECONDS:
            now = self._tick()
        return now - self._paused

    def _tick(self) -> float:
        with self._lock:
            now, cpu_seconds = time.monotonic(), time.process_time()
            # A long call that holds the GIL also stops the ticks, but it uses the CPU.
            idle = (now - self._ticked_at) - (cpu_seconds - self._cpu_seconds)
            if not self._is_ticking:
                self._is_ticking = True
                threading.Thread(target=self._keep_ticking, name="clock", daemon=True).start()
            elif idle >= _LEAST_PAUSE_SECONDS:
                self._paused += idle - _TICK_SECONDS
            self._ticked_at, self._cpu_seconds = now, cpu_seconds
            return now

    def _keep_ticking(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            self._tick()


running_time = _RunningClock()


class Stopwatch:
    """Adds up the time spent inside `with` blocks.

    One thread runs it. Any thread may read it, also in the middle of a block.
    """

    def __init__(self) -> None:
        self._state: tuple[float, float | None] = (0.0, None)

    def __enter__(self) -> None:
        self._state = (self.seconds, running_time())

    def __exit__(self, *exception: object) -> None:
        self._state = (self.seconds, None)

    @property
    def seconds(self) -> float:
        total, started = self._state
        return total if started is None else total + running_time() - started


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
