"""Finds and reads flagfiles. absl's own reader passes over several common mistakes in silence."""

import codecs
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from rl_core.errors import InputError, suggestion
from rl_core.settings.presets import packaged_folder


def expand_flagfiles(
    arguments: Sequence[str], commands: Sequence[str], parents: tuple[Path, ...] = ()
) -> list[str]:
    """Puts each flagfile's flags where it is named, so that later flags override them."""
    expanded = []
    remaining = iter(arguments)
    for argument in remaining:
        flag, equals, name = argument.partition("=")
        if flag not in ("--flagfile", "-flagfile"):
            expanded.append(argument)
            continue
        path = _find(name if equals else next(remaining, ""), commands, parents)
        if path in parents:
            raise InputError(f"{path} includes itself, through {parents[-1]}. Remove that --flagfile line.")
        expanded += expand_flagfiles(list(_read(path)), commands, (*parents, path))
    return expanded


def _find(name: str, commands: Sequence[str], parents: tuple[Path, ...]) -> Path:
    """Looks beside the including file, then in the working directory, then among the packaged files."""
    packaged = [packaged_folder(command) for command in commands]
    for folder in [*(parent.parent for parent in parents[-1:]), Path(), *packaged]:
        path = (folder / Path(name).expanduser()).absolute()
        # A user's atari.flags may well begin by including the packaged one.
        if path.exists() and not path.is_dir() and (folder in packaged or path not in parents[-1:]):
            return path
    names = sorted({path.name for folder in packaged for path in folder.glob("*.flags")})
    listing = f" The packaged ones are {', '.join(names)}." if names else ""
    raise InputError(f"--flagfile={name} names no file.{suggestion(name, names)}{listing}")


def _read(path: Path) -> Iterator[str]:
    try:
        data = path.read_bytes()
        text = data.decode(
            "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as text ({error}). Save it as UTF-8.") from error
    for number, line in enumerate(text.splitlines(), start=1):
        try:
            words = list(_words(line))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}. Quote values as a shell would.") from error
        if words and not words[0].startswith("-"):
            raise InputError(f"{path}, line {number}: {line.strip()!r} is no flag. Write it as --name=value.")
        yield from words


def _words(line: str) -> Iterator[str]:
    """Splits as a shell does: a # starts a comment only at the start of a word."""
    lexer = shlex.shlex(line.rstrip().removesuffix("\\"), posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    while not line[lexer.instream.tell() :].lstrip().startswith(("#", "//")):  # type: ignore[attr-defined]
        if (word := lexer.get_token()) is None:
            return
        yield word
