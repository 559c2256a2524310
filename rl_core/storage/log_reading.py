"""Reads logs that may still be written to, or whose last line a kill has cut short."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# A reader of a log's end seldom needs much of it, so its chunks are smaller.
_CHUNK_BYTES, _TAIL_BYTES = 2**20, 2**16


class Chunk(NamedTuple):
    """Holds some consecutive lines of a log, unparsed."""

    text: bytes

    def lines(self) -> list[dict[str, Any]]:
        """Returns the complete lines, parsed."""
        return list(_parse(self.text.splitlines()))

    def numbers(self, *keys: str) -> np.ndarray:
        """Returns `numbers_in` the lines. Where all are whole, flat and numeric, it parses none of them."""
        text, count = self.text, self.text.count(b"\n")
        if text.endswith(b"}\n") and text.count(b"{") == count == text.count(b"}\n{") + 1:
            with contextlib.suppress(ValueError):
                found = [re.findall(re.escape(json.dumps(key).encode()) + b":([^,}]*)", text) for key in keys]
                if all(len(values) == count for values in found):
                    return np.array([np.fromiter(map(float, values), float, count) for values in found])
        return numbers_in(self.lines(), *keys)


def numbers_in(lines: Sequence[dict[str, Any]], *keys: str) -> np.ndarray:
    """Returns the values [keys, lines]. One that is missing or no finite number is not finite there."""
    return np.array(
        [[x if is_number(x := line.get(key)) else np.nan for line in lines] for key in keys], float
    )


def is_number(value: Any) -> bool:
    """Returns whether a logged value is a finite number."""
    return isinstance(value, int | float) and value - value == 0


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Yields every complete line, parsed. A log that does not exist yet has none."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as log:
        yield from _parse(log)


def read_chunks(path: Path) -> Iterator[Chunk]:
    """Yields the whole log in chunks, from the first to the last."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as log:
        while text := log.read(_CHUNK_BYTES):
            yield Chunk(text + log.readline())


def read_chunks_backwards(path: Path) -> Iterator[Chunk]:
    """Yields the whole log in chunks, from the last to the first. Each has its lines in their own order."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), path.open("rb") as log:
        end, rest_of_line = log.seek(0, os.SEEK_END), b""
        while end:
            start = log.seek(max(0, end - _TAIL_BYTES))
            text = log.read(end - start) + rest_of_line
            first_whole = (text.find(b"\n") + 1 or len(text)) if start else 0
            end, rest_of_line = start, text[:first_whole]
            yield Chunk(text[first_whole:])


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
    lines = (line for chunk in read_chunks_backwards(path) for line in reversed(chunk.text.splitlines()))
    return list(itertools.islice(_parse(lines), count))[::-1]


def _parse(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        try:
            record = json.loads(line)
        except ValueError:
            continue
        if isinstance(record, dict):
            yield record
