"""Reads logs that may still be written to, or whose last line a kill has cut short."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_TAIL_BYTES, _BYTES_PER_EPISODE = 2**16, 400


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Yields every complete line, parsed. A log that does not exist yet has none."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as log:
        yield from _parse(log)


def sample_lines(path: Path, blocks: int, length: int) -> list[list[dict[str, Any]]]:
    """Returns up to `blocks` evenly spaced blocks of `length` lines, and the last, however long the log."""
    sampled = []
    with contextlib.suppress(FileNotFoundError), path.open("rb") as log:
        size, start = log.seek(0, os.SEEK_END), -1
        for offset in sorted({size * index // blocks for index in range(blocks)}):
            if offset > start:
                log.seek(max(0, offset - 1))
                start = offset and log.tell() + len(log.readline())
                sampled.append(list(itertools.islice(_parse(log), length)))
    last = _last_lines(path, length)
    return [block for block in sampled if len(block) == length and block != last] + ([last] if last else [])


def last_line(path: Path) -> dict[str, Any]:
    """Returns the last complete line, or an empty dict."""
    return next(iter(_last_lines(path, 1)), {})


def _last_lines(path: Path, count: int) -> list[dict[str, Any]]:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES - count * _BYTES_PER_EPISODE))
        return list(itertools.islice(_parse(reversed(log.readlines())), count))[::-1]
    return []


def _parse(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if isinstance(record, dict):
            yield record
