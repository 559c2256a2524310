"""Reads logs that may still be written to, or whose last line a kill has torn."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_TAIL_BYTES = 2**16


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Every whole line. A log that does not exist yet has none."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as log:
        yield from _parse(log)


def last_line(path: Path) -> dict[str, Any]:
    """The last whole line, or an empty one."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return next(_parse(reversed(log.readlines())), {})
    return {}


def _parse(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if isinstance(record, dict):
            yield record
