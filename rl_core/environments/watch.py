"""Notices a call into an environment that does not return."""

import sys
import threading
import time
import traceback
from collections.abc import Iterable

_LEAST_PATIENCE_SECONDS, _PATIENCE_FACTOR = 60, 10
# A longer gap between two looks counts as this, so that a process paused with Ctrl-Z does not look hung.
_LONGEST_GAP_SECONDS = 2.0

_calls: dict[int | None, "WatchedCall"] = {}


class WatchedCall:
    """A context around one call."""

    def __init__(self, env: str, is_start: bool = False) -> None:
        self.env, self.is_start = env, is_start

    def __enter__(self) -> None:
        _calls[threading.get_ident()] = self

    def __exit__(self, *exception: object) -> None:
        _calls.pop(threading.get_ident(), None)


class HangDetector:
    """Making environments may take `stall_seconds`. A step may take a tenth of that, a minute, or ten times
    the longest call so far, whichever is most."""

    def __init__(self, stall_seconds: float) -> None:
        self.stall_seconds = stall_seconds
        self._ages: dict[WatchedCall, float] = {}
        self._longest, self._looked_at = 0.0, time.monotonic()

    def look(self, threads: Iterable[threading.Thread]) -> str | None:
        """Call it often. Returns a message once one of the threads has hung."""
        now, before = time.monotonic(), self._ages
        gap, self._looked_at = min(now - self._looked_at, _LONGEST_GAP_SECONDS), now
        busy = {call: thread for thread in threads if (call := _calls.get(thread.ident))}
        self._ages = {call: before.pop(call, -gap) + gap for call in busy}
        self._longest = max([self._longest, *before.values()])
        for call, age in self._ages.items():
            if age > self._patience(call):
                frame = sys._current_frames().get(busy[call].ident or 0)
                place = traceback.extract_stack(frame, limit=1)[0]
                return (
                    f"{call.env} has hung for {age:.0f} s, in {place.name} at {place.filename}, line "
                    f"{place.lineno}. If it is only slow, raise --stall_seconds."
                )
        return None

    def _patience(self, call: WatchedCall) -> float:
        for_a_step = max(
            _LEAST_PATIENCE_SECONDS, self.stall_seconds / _PATIENCE_FACTOR, _PATIENCE_FACTOR * self._longest
        )
        return self.stall_seconds if call.is_start else min(self.stall_seconds, for_a_step)
