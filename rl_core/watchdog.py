"""Handles a process's signals, and ends it when its main thread no longer can."""

import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from rl_core.environments.watch import HangDetector
from rl_core.settings.training import RunSettings

GRACE_SECONDS = 13.0
_POLL_SECONDS = 0.25

main_thread_hangs = HangDetector(RunSettings.stall_seconds)


class Watchdog:
    """Make one, on the main thread of a process that is ours to end."""

    def __init__(
        self,
        *signals: signal.Signals,
        grace_seconds: float = GRACE_SECONDS,
        is_orphan: Callable[[], bool] = lambda: False,
    ) -> None:
        """The process has `grace_seconds` after the first of the signals to exit by itself."""
        self.stop = threading.Event()
        """Set by the first of the signals."""
        self.received: int | None = None
        self._signals, self._grace_seconds, self._is_orphan = signals, grace_seconds, is_orphan
        # Python runs handlers only between the main thread's native calls. This socket hears at once.
        self._heard, self._told = socket.socketpair()
        self._told.setblocking(False)
        signal.set_wakeup_fd(self._told.fileno(), warn_on_full_buffer=False)
        for number in signals:
            signal.signal(number, lambda *_: None)
        # Signals wait while a fork is under way, since the child may get one before it has left us.
        os.register_at_fork(
            before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, signals),
            after_in_parent=lambda: signal.pthread_sigmask(signal.SIG_UNBLOCK, signals),
            after_in_child=self._leave_child_alone,
        )
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def _leave_child_alone(self) -> None:
        """An environment may fork a process and signal it. That is no signal to this one."""
        signal.set_wakeup_fd(-1)
        if signal.SIGTERM in self._signals:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._signals)

    def _watch(self) -> None:
        deadline = float("inf")
        while time.monotonic() < deadline:
            if select.select([self._heard], [], [], _POLL_SECONDS)[0]:
                number = self._heard.recv(1)[0]
                if number in self._signals and self.received is None:
                    self.received, deadline = number, time.monotonic() + self._grace_seconds
                    self.stop.set()
            if self._is_orphan():
                exit_now(1)
            if hang := main_thread_hangs.look([threading.main_thread()]):
                exit_now(1, f"Error: {hang}")
        late = f"Still busy {self._grace_seconds:g} s after the signal, so stopping now. All saves are whole."
        exit_now(128 + (self.received or 0), late if self._grace_seconds else "")


def exit_now(status: int, message: str = "") -> NoReturn:
    """Waits for no thread. One that is stuck in native code can hang or crash Python's own exit."""
    try:
        if message:
            print(message, file=sys.stderr)
        sys.stderr.flush()
        sys.stdout.flush()
    finally:
        os._exit(status)
