"""Reads flags, however they are spelt, as a list of names and values. Flagfiles are read in place."""

import collections
import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rl_core.errors import InputError, suggestion
from rl_core.settings.fields import Option
from rl_core.settings.flagfiles import Word, find_flagfile, is_packaged, read_lines

MAX_FLAGFILES = 100

# Word processors turn two hyphens into a dash.
_FLAG = re.compile(r"([-–—]{0,2})([A-Za-z][\w-]*(?:(?<=kwargs)\.\w+)?)(?:(=)(.*))?", re.DOTALL)
_SWITCH_VALUES = ("true", "false", "yes", "no", "on", "off", "t", "f", "1", "0", "auto")


class Assignment(NamedTuple):
    """Holds one flag's name, its unparsed value, and where it was read."""

    name: str
    text: str
    origin: str = ""
    """How a message about it begins."""
    parents: tuple[Path, ...] = ()
    """The flagfiles that it was read through."""

    @property
    def setting(self) -> str:
        """The setting that it is for, which is env_kwargs for env_kwargs.size."""
        return self.name.partition(".")[0]

    @property
    def is_own(self) -> bool:
        """Whether the user wrote it, on the command line or in a flagfile of theirs."""
        return not (self.parents and is_packaged(self.parents[-1]))


def split_by_owner(assignments: Sequence[Assignment]) -> tuple[list[Assignment], list[Assignment]]:
    """Returns the packaged assignments, and those of the user's that no later packaged one overrides."""
    last_packaged = {flag.setting: place for place, flag in enumerate(assignments) if not flag.is_own}
    own = [f for place, f in enumerate(assignments) if f.is_own and place > last_packaged.get(f.setting, -1)]
    return [flag for flag in assignments if not flag.is_own], own


def flag_name(typed: str) -> str:
    """Returns a flag's name as settings spell it. A key after a dot stays as it is."""
    name, dot, key = typed.partition(".")
    return name.lower().replace("-", "_") + dot + key


@contextlib.contextmanager
def blaming(origin: str) -> Iterator[None]:
    """Puts `origin` in front of an error's message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}{error}") from error


class FlagReader:
    """Reads a command line, and the flagfiles that it names, into assignments."""

    def __init__(self, known: Sequence[Option], packaged: Sequence[str]) -> None:
        """Creates a reader of the `known` flags, and of the flagfiles of the `packaged` commands."""
        self._types: dict[str, type] = {"flagfile": str}
        self._repeated: set[str] = set()
        self._packaged = packaged
        self._files_read = 0
        self.accept(known)

    def accept(self, known: Sequence[Option]) -> None:
        """Adds to the flags that it knows."""
        self._types |= {setting.name: setting.type for setting in known}
        # Their values may look like flags without dashes, as in --vary discount=0.9.
        self._repeated |= {setting.name for setting in known if setting.repeated}

    def read(self, arguments: Sequence[str]) -> Iterator[Assignment]:
        return self._read_line([Word(argument, argument) for argument in arguments], ())

    def _read_line(self, line: Iterable[Word], parents: tuple[Path, ...]) -> Iterator[Assignment]:
        words = collections.deque(line)
        while words:
            origin = words[0].origin
            with blaming(origin):
                name, text = self._next_flag(words)
                path = self._find(text, parents) if name == "flagfile" else None
            if path is None:
                yield Assignment(name, text, origin, parents)
                continue
            for included in read_lines(path):
                yield from self._read_line(included, (*parents, path))

    def _find(self, name: str, parents: tuple[Path, ...]) -> Path:
        self._files_read += 1
        if self._files_read > MAX_FLAGFILES:
            raise InputError(f"A command may read {MAX_FLAGFILES} flagfiles at most. Merge some of them.")
        return find_flagfile(name, self._packaged, parents)

    def _next_flag(self, words: collections.deque[Word]) -> tuple[str, str]:
        word = words.popleft()
        match = _FLAG.fullmatch(word.text)
        name, dot, key = flag_name(match[2] if match else "").partition(".")
        switched_off = re.sub("^no_?", "", name) if name not in self._types else None
        is_known = name in self._types or self._types.get(switched_off or "") is bool
        # In a file the dashes may be left out. On the command line a bare word is more likely a slip.
        if not match or not (match[1] or (word.origin and (is_known or match[3]))):
            raise InputError(
                f"{word.text!r} is no flag. Write flags as --name=value, and quote values with spaces."
            )
        if not is_known:
            hint = suggestion(name, self._types, prefix="--")
            raise InputError(f"There is no flag --{match[2]}.{hint} --help lists them all.")
        text = self._value(name, word, match[4], words)
        if switched_off is None:
            return name + dot + key, "true" if text is None else text
        if text is not None:
            raise InputError(f"--{match[2]}={text} is ambiguous. Write it as --name=value, without the no.")
        return switched_off, "false"

    def _value(self, name: str, flag: Word, text: str | None, words: collections.deque[Word]) -> str | None:
        """Returns a flag's value, or None for a bare switch.

        `text` is what follows the flag's own =, if it has one.
        """
        last = flag
        if text is None and words and words[0].typed.startswith("="):
            last = words.popleft()
            text = last.text[1:]
        is_bare_switch = text is None and self._types.get(name, bool) is bool
        if is_bare_switch and not (words and words[0].text.lower() in _SWITCH_VALUES):
            return None
        if not text:
            if not words or self._starts_a_flag(words[0], name) or last.typed.endswith(("'", '"')):
                raise InputError(f"--{name} has no value. Write it as --{name}=VALUE.")
            last = words.popleft()
            text = last.text
        # A list may have a space after each comma.
        while last.typed.endswith(",") and words and not self._starts_a_flag(words[0], name):
            last = words.popleft()
            text += last.text
        if text.startswith(("“", "‘")) and not last.typed.endswith(("'", '"')):
            raise InputError(f"--{name} has curly quotes. Use straight ones, or none.")
        if flag.origin and re.search(r"\$[{A-Za-z]", text) and not last.typed.endswith("'"):
            raise InputError(f"--{name}: a flagfile expands no $variables. Write it out, or use ~.")
        if name in self._repeated and words and not self._starts_a_flag(words[0], name):
            raise InputError(
                f"{words[0].text!r} may belong to --{name}. Quote the value, or repeat the flag."
            )
        return text

    def _starts_a_flag(self, word: Word, after: str) -> bool:
        match = _FLAG.fullmatch(word.typed)
        may_lack_dashes = word.origin and after not in self._repeated
        return bool(
            match
            and (match[1] or (may_lack_dashes and match[3] and match[2].partition(".")[0] in self._types))
        )
