"""Guards the standard streams, and keeps native libraries' messages off them."""

import contextlib
import logging
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TextIO

_STDERR = 2


class _Forgiving:
    """Wraps a text stream, and drops what cannot be written, as when a pipe's reader has gone."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with contextlib.suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def open_closed_streams() -> None:
    """Points any closed standard stream at the null device, or a log would take its descriptor."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115


def forgive_output_errors() -> None:
    """Lets every `print` in this process survive a closed pipe or terminal, an environment's too."""
    open_closed_streams()
    for name in ("stdout", "stderr"):
        setattr(sys, name, _Forgiving(getattr(sys, name)))


class _Diversions:
    """The logs that want native stderr. The newest has it, and threads may leave in any order."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._logs: list[BinaryIO] = []
        self._copy: Any = None

    def add(self, log: BinaryIO) -> None:
        with self._lock:
            if not self._logs:
                self._begin()
            self._logs.append(log)
            os.dup2(log.fileno(), _STDERR)

    def remove(self, log: BinaryIO) -> None:
        with self._lock:
            self._logs.remove(log)
            os.dup2((self._logs[-1] if self._logs else self._copy).fileno(), _STDERR)
            if not self._logs:
                self._end()

    def _begin(self) -> None:
        # The copy is never closed, since any logger that is made meanwhile keeps it.
        if self._copy is None:
            self._copy = _Forgiving(os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace"))
        os.dup2(_STDERR, self._copy.fileno(), inheritable=False)
        self._stderr, self._had_handlers = sys.stderr, bool(logging.root.handlers)
        with contextlib.suppress(OSError, AttributeError):
            if sys.stderr.fileno() == _STDERR:
                sys.stderr = self._copy

    def _end(self) -> None:
        if sys.stderr is self._copy:
            sys.stderr = self._stderr
        # absl's first message calls basicConfig, after which the program's own call would do nothing.
        for handler in [] if self._had_handlers else list(logging.root.handlers):
            if type(handler) is logging.StreamHandler and logging.root.level == logging.WARNING:
                logging.root.removeHandler(handler)


_diversions = _Diversions()


@contextlib.contextmanager
def divert_native_stderr(path: Path) -> Iterator[None]:
    """Appends what native code writes to stderr to `path`. Python's `sys.stderr` goes where it went."""
    open_closed_streams()
    with path.open("ab") as log:
        _diversions.add(log)
        try:
            yield
        finally:
            _diversions.remove(log)
