"""Handles a process's signals, and detects a call into an environment that never returns."""

import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from typing import NoReturn

GRACE_SECONDS = 13.0
HANG_UP = [signal.SIGHUP] if hasattr(signal, "SIGHUP") else []
"""The signal of a closed terminal, where the system has one."""
_POLL_SECONDS = 0.25

_LEAST_STEP_SECONDS, _STEP_FACTOR = 60, 10
# A longer gap between two checks counts as this, so that a process paused with Ctrl-Z does not look hung.
_LONGEST_GAP_SECONDS = 2.0

_calls: dict[int | None, "WatchedCall"] = {}


class WatchedCall:
    """Marks a call into an environment, as a context, so that a `HangDetector` can time it."""

    def __init__(self, env: str, is_start: bool = False, end: Callable[[], None] | None = None) -> None:
        """Names the call. If it waits for another process, `end` kills that one when it has hung."""
        self.env, self.is_start, self.end = env, is_start, end

    def __enter__(self) -> None:
        _calls[threading.get_ident()] = self

    def __exit__(self, *exception: object) -> None:
        _calls.pop(threading.get_ident(), None)


def is_in_environment(thread: threading.Thread) -> bool:
    return thread.ident in _calls


class HangDetector:
    """Detects a `WatchedCall` that takes too long.

    Making environments may take `stall_seconds`. A step may take a tenth of that, a minute, or ten times the
    longest call so far, whichever is most.
    """

    def __init__(self, stall_seconds: float) -> None:
        self.stall_seconds = stall_seconds
        self._ages: dict[WatchedCall, float] = {}
        self._longest, self._checked_at = 0.0, time.monotonic()

    def check(self, threads: Iterable[threading.Thread]) -> str | None:
        """Returns an error message if one of `threads` has hung, or else None. Call it often."""
        now, before = time.monotonic(), self._ages
        gap, self._checked_at = min(now - self._checked_at, _LONGEST_GAP_SECONDS), now
        busy = {call: thread for thread in threads if (call := _calls.get(thread.ident))}
        self._ages = {call: before.pop(call, -gap) + gap for call in busy}
        self._longest = max([self._longest, *before.values()])
        for call, age in self._ages.items():
            if age > self._timeout(call):
                frame = sys._current_frames().get(busy[call].ident or 0)
                place = traceback.extract_stack(frame, limit=1)[0]
                where = "" if call.end else f", in {place.name} at {place.filename}, line {place.lineno}"
                if call.end:
                    call.end()
                return (
                    f"{call.env} has hung for {age:.0f} s{where}. If it is only slow, raise --stall_seconds."
                )
        return None

    def _timeout(self, call: WatchedCall) -> float:
        for_a_step = max(_LEAST_STEP_SECONDS, self.stall_seconds / _STEP_FACTOR, _STEP_FACTOR * self._longest)
        return self.stall_seconds if call.is_start else min(self.stall_seconds, for_a_step)


_main_thread_hangs = HangDetector(float("inf"))


def watch_main_thread(stall_seconds: float) -> None:
    """Gives the `Watchdog` its timeout for calls into environments on the main thread."""
    _main_thread_hangs.stall_seconds = stall_seconds


_saving_until = 0.0


def report_saving() -> None:
    """Tells the `Watchdog` that a long save is getting on, so that a stop waits for it."""
    global _saving_until
    _saving_until = time.monotonic() + GRACE_SECONDS


class Watchdog:
    """Turns signals into a stop event, and exits a process that hangs, is orphaned or stops too slowly.

    Make only one, on the main thread of a process that is ours to end.
    """

    def __init__(
        self,
        *signals: signal.Signals,
        grace_seconds: float = GRACE_SECONDS,
        is_orphan: Callable[[], bool] = lambda: False,
    ) -> None:
        """Starts watching. The process has `grace_seconds` after the first signal to exit by itself."""
        self.stop = threading.Event()
        """Set by the first of the signals."""
        self.received: int | None = None
        self._signals, self._grace_seconds, self._is_orphan = signals, grace_seconds, is_orphan
        # Python runs handlers only between the main thread's native calls. This socket hears at once.
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        self._wakeup_writer.setblocking(False)
        signal.set_wakeup_fd(self._wakeup_writer.fileno(), warn_on_full_buffer=False)
        for number in signals:
            signal.signal(number, lambda *_: None)
        if hasattr(os, "register_at_fork"):  # An environment may fork, except on Windows.
            # Signals wait while a fork is under way, since the child may get one before it has left us.
            os.register_at_fork(
                before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, signals),
                after_in_parent=lambda: signal.pthread_sigmask(signal.SIG_UNBLOCK, signals),
                after_in_child=self._detach_child,
            )
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def _detach_child(self) -> None:
        """Detaches a forked child, so that an environment's signal to it does not stop this process."""
        signal.set_wakeup_fd(-1)
        if signal.SIGTERM in self._signals:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._signals)

    def _watch(self) -> None:
        deadline = float("inf")
        while time.monotonic() < max(deadline, _saving_until):
            if select.select([self._wakeup_reader], [], [], _POLL_SECONDS)[0]:
                number = self._wakeup_reader.recv(1)[0]
                if number in self._signals and self.received is None:
                    self.received, deadline = number, time.monotonic() + self._grace_seconds
                    self.stop.set()
            if self._is_orphan():
                exit_now(1)
            if hang := _main_thread_hangs.check([threading.main_thread()]):
                exit_now(1, f"Error: {hang}")
        late = f"Still busy {self._grace_seconds:g} s after the signal, so stopping now. Saves are intact."
        exit_now(128 + (self.received or 0), late if self._grace_seconds else "")


def exit_now(status: int, message: str = "") -> NoReturn:
    """Exits the process without waiting for any thread.

    A thread that is stuck in native code can hang or crash Python's own exit.
    """
    try:
        if message:
            print(message, file=sys.stderr)
        sys.stderr.flush()
        sys.stdout.flush()
    finally:
        os._exit(status)
