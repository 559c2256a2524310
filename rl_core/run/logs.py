"""metrics.jsonl, episodes.jsonl and TensorBoard's events."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

_METRICS, _EPISODES = "metrics.jsonl", "episodes.jsonl"


def has_logs(folder: Path) -> bool:
    return (folder / _METRICS).exists()


class RunLogs:
    def __init__(self, folder: Path, sizes: Mapping[str, int]) -> None:
        """Appends to the logs, once each is cut back to its size at the checkpoint being resumed."""
        self._files = {name: (folder / name).open("ab") for name in (_METRICS, _EPISODES)}
        for name, file in self._files.items():
            file.seek(file.truncate(min(file.tell(), sizes.get(name, 0))))
        self._events = tf.summary.create_file_writer(str(folder))

    def write_episodes(self, episodes: Iterable[Mapping[str, Any]]) -> None:
        self._append(_EPISODES, episodes)

    def write_metrics(self, line: Mapping[str, Any]) -> None:
        self._append(_METRICS, [line])
        with self._events.as_default(step=line["frames"]):
            for name, value in line.items():
                if value is not None:
                    tf.summary.scalar(name, float(value))
        self._events.flush()

    def sizes(self) -> dict[str, int]:
        return {name: file.tell() for name, file in self._files.items()}

    def close(self) -> None:
        self._events.close()
        for file in self._files.values():
            file.close()

    def _append(self, name: str, lines: Iterable[Mapping[str, Any]]) -> None:
        self._files[name].write("".join(json.dumps(line) + "\n" for line in lines).encode())
        self._files[name].flush()
