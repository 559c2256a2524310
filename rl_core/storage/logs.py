"""Writes metrics.jsonl, episodes.jsonl, evaluations.jsonl and TensorBoard's events."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from rl_core.storage.folder import EPISODES, EVALUATIONS, METRICS

# Only event files with this ending are known to be ours, and to have their sizes in the checkpoints.
_EVENTS_SUFFIX = ".metrics"


class RunLogs:
    """Writes a run's metrics and episodes, and keeps the logs in step with its checkpoints."""

    def __init__(self, folder: Path, sizes: Mapping[str, int], updates: int) -> None:
        """Appends to the logs, once each is cut back to its size at the checkpoint being resumed."""
        self._folder = folder
        self._files = {name: (folder / name).open("ab") for name in (METRICS, EPISODES)}
        for name, file in self._files.items():
            file.seek(file.truncate(min(file.tell(), sizes.get(name, 0))))
        _drop_evaluations_after(folder / EVALUATIONS, updates)
        for path in self._event_files():
            if path.name in sizes:
                os.truncate(path, min(path.stat().st_size, sizes[path.name]))
            else:
                path.unlink()
        self._events = tf.summary.create_file_writer(str(folder), filename_suffix=_EVENTS_SUFFIX)

    def write_episodes(self, episodes: Iterable[Mapping[str, Any]]) -> None:
        self._append(EPISODES, episodes)

    def write_metrics(self, line: Mapping[str, Any]) -> None:
        self._append(METRICS, [line])
        self._write_events(line["frames"], line)

    def write_evaluation(self, line: Mapping[str, Any]) -> None:
        if EVALUATIONS not in self._files:
            self._files[EVALUATIONS] = (self._folder / EVALUATIONS).open("ab")
        self._append(EVALUATIONS, [line])
        self._write_events(line["frames"], {"evaluation/mean_return": line["mean_return"]})

    def sizes(self) -> dict[str, int]:
        """Syncs the logs to disk, and returns each one's size in bytes."""
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())
        events = {path.name: path.stat().st_size for path in self._event_files()}
        return events | {name: file.tell() for name, file in self._files.items()}

    def close(self) -> None:
        """Closes the logs. All was flushed as it was written, so an error here is a repeat and is ignored."""
        for log in (self._events, *self._files.values()):
            with contextlib.suppress(OSError, tf.errors.OpError):
                log.close()

    def _write_events(self, frames: int, values: Mapping[str, Any]) -> None:
        with self._events.as_default(step=frames):
            for name, value in values.items():
                if not (value is None or isinstance(value, str)):
                    tf.summary.scalar(name, float(value))
        self._events.flush()

    def _event_files(self) -> list[Path]:
        paths = self._folder.glob(f"events.out.tfevents.*{_EVENTS_SUFFIX}")
        return [path for path in paths if not path.is_symlink()]  # A link is the user's.

    def _append(self, name: str, lines: Iterable[Mapping[str, Any]]) -> None:
        self._files[name].write("".join(json.dumps(line) + "\n" for line in lines).encode())
        self._files[name].flush()


def _drop_evaluations_after(path: Path, updates: int) -> None:
    """Cuts off the evaluations of updates that were lost.

    It goes by their content and not by a size, since an older run may hold a file of the user's by this name.
    """
    kept = 0
    for line in path.read_bytes().splitlines(keepends=True) if path.is_file() else []:
        ours = re.match(rb'\{"frames": \d+, "updates": (\d+), "seconds"', line)
        if ours and int(ours[1]) > updates:
            os.truncate(path, kept)
            return
        kept += len(line)
