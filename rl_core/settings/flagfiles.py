"""Finds flagfiles and splits them into words. absl's own reader passes over common mistakes in silence."""

import codecs
import importlib.resources
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rl_core.errors import InputError, suggestion

MAX_BYTES = 1_000_000

_WORD = re.compile(r"""\s*(?:((?:#|//).*|\\\s*$|$)|((?:[^\s'"\\]|\\(?!\s*$).|'[^']*'|"(?:[^"\\]|\\.)*")+))""")
_UNDECODED = "\N{REPLACEMENT CHARACTER}"


class Word(NamedTuple):
    """Holds one word of a command line or a flagfile."""

    text: str
    typed: str
    """With its quotes."""
    origin: str = ""
    """How a message about it begins: its file and line, or nothing on the command line."""


def packaged_folder(command: str) -> Path:
    """Returns the folder of a command's packaged flagfiles."""
    return Path(str(importlib.resources.files("launchers"))) / "flags" / command


def is_packaged(path: Path) -> bool:
    return path.resolve().is_relative_to(packaged_folder("").resolve())


def find_flagfile(name: str, commands: Sequence[str], parents: Sequence[Path]) -> Path:
    """Returns the path of the flagfile `name`.

    Looks beside the including file, then in the working directory, then among the packaged files.
    """
    packaged = [packaged_folder(command) for command in commands]
    for folder in [*(parent.parent for parent in parents[-1:]), Path(), *packaged]:
        path = (folder / os.path.expanduser(name)).absolute()  # noqa: PTH111 (Path's raises on a bad ~user.)
        # A user's atari.flags may well begin by including the packaged one.
        if _is_file(path) and (folder in packaged or not any(map(path.samefile, parents[-1:]))):
            if any(map(path.samefile, parents)):
                break
            return path
    else:
        if not (parents and name == parents[-1].name):
            raise InputError(_not_found(name, packaged, parents))
    raise InputError(f"{name} includes itself. Remove that --flagfile line.")


def read_lines(path: Path) -> Iterator[list[Word]]:
    """Yields the words of each line, split as a shell does.

    A line that ends in a backslash continues, and # or // starts a comment.
    """
    words: list[Word] = []
    for number, line in enumerate(_read_text(path).splitlines(), start=1):
        origin, position = f"{path}, line {number}: ", 0
        while (match := _WORD.match(line, position)) and match[2]:
            if _UNDECODED in match[2] or "\0" in match[2]:
                raise InputError(f"{origin}this is not UTF-8 text. Save the file as UTF-8.")
            words.append(Word(shlex.split(match[2])[0], match[2], origin))
            position = match.end()
        if not match:
            raise InputError(f"{origin}a quote is not closed. Quote values as a shell would.")
        if not match[1].startswith("\\"):
            yield words
            words = []
    yield words


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES:,} bytes, the limit for a flagfile. Is it the right file?"
        )
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Bytes of another encoding do no harm in a comment, and are refused anywhere else.
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def _is_file(path: Path) -> bool:
    """Returns whether `path` is a file or a pipe, such as a shell's <(...)."""
    try:
        return path.exists() and not path.is_dir()
    except OSError:
        return False


def _not_found(name: str, packaged: Sequence[Path], parents: Sequence[Path]) -> str:
    shipped = sorted({path.name for folder in packaged for path in folder.glob("*.flags")})
    given = Path(name).parent
    folders = [folder / given for folder in [Path(), *(parent.parent for parent in parents[-1:])]]
    nearby = [str(given / path.name) for folder in folders for path in folder.glob("*.flags")]
    listing = f" The packaged ones are {', '.join(shipped)}." if shipped else ""
    return f"--flagfile={name} names no file.{suggestion(name, [*shipped, *nearby])}{listing}"
