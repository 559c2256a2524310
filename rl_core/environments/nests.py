"""Walks Dict and Tuple spaces, and the values in them, by the paths of their leaves."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from gymnasium import spaces

Path = tuple[str | int, ...]
"""The keys and indices that lead to a leaf. A space that is no nest is one leaf, with an empty path."""


def leaves_of(space: spaces.Space, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yields each leaf's path and space, in the space's own order."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield path, space
        return
    parts: Any = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    for key, part in parts:
        yield from leaves_of(part, (*path, key))


def pick(nest: Any, path: Sequence[str | int]) -> Any:
    """Returns the leaf of `nest` at `path`."""
    return functools.reduce(operator.getitem, path, nest)


def build(paths: Sequence[Sequence[str | int]], values: Sequence[Any]) -> Any:
    """Returns the nest with these leaves. A place in a tuple that no path names holds an empty tuple."""
    if not paths:
        return ()
    if not paths[0]:
        return values[0]

    def below(key: str | int) -> Any:
        own = [index for index, path in enumerate(paths) if path[0] == key]
        return build([paths[index][1:] for index in own], [values[index] for index in own])

    keys: list[Any] = list(dict.fromkeys(path[0] for path in paths))
    if all(isinstance(key, int) for key in keys):
        return tuple(below(index) for index in range(max(keys) + 1))
    return {key: below(key) for key in keys}


def name_of(role: str, path: Sequence[str | int]) -> str:
    """Names a leaf as Python would reach it, such as observation['arm'][0]."""
    return role + "".join(f"[{key!r}]" for key in path)
