"""Writes that a crash cannot leave half done."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rl_core.errors import InputError

UNFINISHED_SUFFIX = ".unfinished"


def local_path(text: str, flag: str) -> Path:
    if "://" in text:
        raise InputError(f"--{flag}={text} must be a local path. Mount remote storage and name the mount.")
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111 (Path's raises on a bad ~user.)


def require_writable(folder: Path, flag: str) -> None:
    """Makes the folder if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written to ({error.strerror}). Pass another --{flag}."
        ) from error


@contextlib.contextmanager
def by_descriptor(folder: Path) -> Iterator[str]:
    """Another path to `folder`, for TensorFlow, which takes [, * and ? in a path for a pattern."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


def write_whole(path: Path, content: str | bytes) -> None:
    draft = _draft_of(path)
    try:
        draft.write_bytes(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
        _sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """Yields an empty folder to fill, which then takes the place of `path`."""
    draft, old = _draft_of(path), _draft_of(path.with_name(f"{path.name}.old"))
    draft.mkdir(parents=True)
    try:
        yield draft
        for file in [*draft.rglob("*"), draft]:
            _sync(file)
        if path.exists():
            path.rename(old)
        draft.rename(path)
        _sync(path.parent)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_of(path: Path) -> Path:
    # The random part keeps two processes apart, such as a run's last export and one asked for by hand.
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}{UNFINISHED_SUFFIX}")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
