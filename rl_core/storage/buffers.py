"""Keeps replay and other buffers across a clean stop.

A file is one LZ4 frame of arrays in NumPy's format. The first is JSON: the update that the buffer was saved
at, and its layout.
"""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lz4.frame
import numpy as np

from rl_core.algorithm import Buffer
from rl_core.system.files import UNFINISHED_SUFFIX, atomic_file
from rl_core.system.watchdog import report_saving

_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, KeyError, TypeError, StopIteration)


class BufferFile:
    """The file of one of a run's buffers. It holds only while no later update has been saved."""

    def __init__(self, run_folder: Path, name: str) -> None:
        self.path = run_folder / f"{name}.lz4"

    def write(self, buffer: Buffer, updates: int) -> None:
        """Writes `buffer` as it is at `updates`. Whatever else has the file's name is a FileExistsError."""
        self.remove_unless_at(updates)
        if os.path.lexists(self.path):
            raise FileExistsError(f"{self.path} is a link, or is no buffer that can be read. Move it.")
        header = np.array(json.dumps({"updates": updates, "layout": buffer.layout}))
        with atomic_file(self.path) as draft, lz4.frame.open(draft, "wb", content_checksum=True) as file:
            for array in itertools.chain([header], buffer.drain()):
                np.lib.format.write_array(file, array, allow_pickle=False)
                report_saving()

    def read_into(self, buffer: Buffer, updates: int) -> str | None:
        """Fills `buffer` as it was at `updates`. Returns None if it did, and otherwise why not."""
        self.remove_unless_at(updates)
        if not self.path.exists():
            return "it was not saved with this checkpoint"
        try:
            header = self._header()
            if header["updates"] != updates or header["layout"] != buffer.layout:
                return "it was saved with other settings"
            for _ in self._arrays():  # The checksum is at the end, and half a buffer must not go in.
                pass
        except _DAMAGE as error:
            return f"{self.path} cannot be read ({error!r})"
        buffer.refill(itertools.islice(self._arrays(), 1, None))
        return None

    def remove_unless_at(self, updates: int) -> None:
        """Frees the space of a buffer from another update, and of any that a kill left half written."""
        for draft in self.path.parent.glob(f".{self.path.name}.*{UNFINISHED_SUFFIX}"):
            draft.unlink()
        with contextlib.suppress(*_DAMAGE):
            if not self.path.is_symlink() and self._header()["updates"] != updates:
                self.path.unlink()

    def _header(self) -> dict[str, Any]:
        return json.loads(next(self._arrays()).item())

    def _arrays(self) -> Iterator[np.ndarray]:
        with lz4.frame.open(self.path, "rb") as file:
            while file.peek(1):
                yield np.lib.format.read_array(file, allow_pickle=False)
