"""Checks output paths, and writes files and folders atomically without losing any of the user's files."""

import contextlib
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rl_core.errors import InputError

UNFINISHED_SUFFIX = ".unfinished"
_GLOB_CHARACTERS = frozenset("[*?\\")


def local_path(text: str, flag: str) -> Path:
    """Returns a flag's value as an absolute path, and refuses a URL."""
    if "://" in text:
        raise InputError(f"--{flag}={text} must be a local path. Mount remote storage and name the mount.")
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111 (Path's raises on a bad ~user.)


def require_writable(folder: Path, flag: str) -> None:
    """Creates `folder` if needed, and raises an InputError if it cannot be written to."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written to ({error.strerror}). Pass another --{flag}."
        ) from error


@contextlib.contextmanager
def glob_safe_path(folder: Path) -> Iterator[str]:
    """Yields a path to `folder` for TensorFlow, which takes [, *, ? and \\ in a path for a pattern."""
    if not _GLOB_CHARACTERS.intersection(folder.as_posix()):
        yield folder.as_posix()
        return
    with tempfile.TemporaryDirectory() as scratch:
        (link := Path(scratch, "folder")).symlink_to(folder.resolve(), target_is_directory=True)
        yield link.as_posix()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replaces the file's content in one step. If `path` is a link, its target is written."""
    with atomic_file(path) as draft:
        draft.write_bytes(content.encode(errors="surrogateescape") if isinstance(content, str) else content)


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a path to write, which then takes the place of `path`, or of its target if it is a link."""
    path = path.resolve()
    draft = _draft_of(path)
    try:
        yield draft
        _sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: Path, owned: Sequence[str]) -> Iterator[Path]:
    """Yields an empty folder to fill, which then takes the place of `path`, or of its target if it is a link.

    Args:
        path: the folder to write.
        owned: glob patterns for the files of an earlier version. All other files there are carried over.
    """
    path = path.resolve()
    draft, old = _draft_of(path), _draft_of(path.with_name(f"{path.name}.old"))
    _undo_half_swap(path)
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            _carry_over(path, draft, owned)
        for entry in [*draft.rglob("*"), draft]:
            if not entry.is_symlink():
                _sync(entry)
        if path.exists():
            path.rename(old)
        draft.rename(path)
        _sync(path.parent)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        _undo_half_swap(path)
        shutil.rmtree(draft, ignore_errors=True)


def remove_owned_folder(folder: Path, owned: Sequence[str]) -> None:
    """Deletes `folder`, unless it is a link or holds anything but files that match the `owned` patterns."""
    is_folder = folder.is_dir() and not folder.is_symlink()
    if is_folder and _owned_files(folder, owned).issuperset(folder.iterdir()):
        shutil.rmtree(folder)


def _undo_half_swap(path: Path) -> None:
    """Brings back a folder that was moved aside for a new one that never took its place."""
    for old in path.parent.glob(f".{glob.escape(path.name)}.old.*{UNFINISHED_SUFFIX}"):
        if not path.exists():
            old.rename(path)


def _owned_files(folder: Path, owned: Sequence[str]) -> set[Path]:
    """Finds the files that match the patterns. A link is always the user's."""
    return {path for pattern in owned for path in folder.glob(pattern) if not path.is_symlink()}


def _carry_over(folder: Path, draft: Path, owned: Sequence[str]) -> None:
    """Copies the user's files. They are not moved, so that a kill at any moment leaves them in `folder`."""
    written = {folder / path.relative_to(draft) for path in draft.rglob("*") if path.is_file()}
    replaced = _owned_files(folder, owned) | written

    def ignore(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name) in replaced]

    shutil.copytree(folder, draft, symlinks=True, ignore=ignore, dirs_exist_ok=True)


def _draft_of(path: Path) -> Path:
    # The random part keeps two processes apart, such as a run's last export and one asked for by hand.
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}{UNFINISHED_SUFFIX}")


def _sync(path: Path) -> None:
    is_windows = os.name == "nt"  # It syncs only what is open for writing, and opens no folder.
    if is_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
