"""Keeps track of remote actors and their unrolls. There are no heartbeats, only the records' headers."""

import collections
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rl_core.settings.training import ActingSettings

# An actor is inactive once this long has passed and each of the others has had this many turns.
_INACTIVE_SECONDS, _INACTIVE_TURNS = 10.0, 5


@dataclass
class _Entry:
    sender: int
    seconds_waited: float
    heard_at: float = 0.0
    unrolls_before: int = 0
    """The unrolls from all actors, when this one was last heard."""
    is_inactive: bool = False
    earlier_sender: int | None = None
    is_shared: bool = False


class ActorRegistry:
    """Counts the active actors, and tells the user when one joins, becomes inactive or returns."""

    def __init__(self, envs_per_actor: int, say: Callable[[str], None]) -> None:
        self._envs_per_actor, self._say = envs_per_actor, say
        self._entries: dict[int, _Entry] = {}
        self._unrolls, self._checked_at = 0, 0.0
        self.active = 0
        self.seconds_waited = 0.0
        """The time that the average actor has spent waiting."""

    def note(self, headers: np.ndarray) -> None:
        """Updates each actor's status from the headers of newly arrived records."""
        now = time.monotonic()
        self._unrolls += len(headers)
        columns = (headers["env_id"] // self._envs_per_actor, headers["sender"])
        waits = dict(zip(zip(*(c.tolist() for c in columns), strict=True), headers["waited"], strict=True))
        for (index, sender), waited in waits.items():
            entry = self._register(index, sender, waited)
            self.seconds_waited += max(0, waited - entry.seconds_waited) / self.active
            entry.seconds_waited, entry.heard_at, entry.unrolls_before = waited, now, self._unrolls

    def mark_inactive_actors(self) -> None:
        if (now := time.monotonic()) - self._checked_at < 1:
            return
        self._checked_at, turn = now, self.active * self._envs_per_actor
        for index, entry in self._entries.items():
            silence, overtaken = now - entry.heard_at, self._unrolls - entry.unrolls_before
            if not entry.is_inactive and silence > _INACTIVE_SECONDS and overtaken > _INACTIVE_TURNS * turn:
                entry.is_inactive, self.active = True, self.active - 1
                self._say(f"Actor {index} has sent nothing for {silence:.0f} s. Going on without it.")

    def _register(self, index: int, sender: int, waited: float) -> _Entry:
        if (entry := self._entries.get(index)) is None:
            entry = self._entries[index] = _Entry(sender, waited)
            self.active += 1
            self._say(f"Actor {index} has joined.")
        elif sender == entry.earlier_sender and not entry.is_shared:
            entry.is_shared = True
            self._say(f"Warning: two actors seem to have --task={index}. Give each its own number.")
        elif entry.is_inactive or (sender != entry.sender and not entry.is_shared):
            self._say(f"Actor {index} is back.")
        if sender != entry.sender:
            entry.earlier_sender, entry.sender, entry.seconds_waited = entry.sender, sender, waited
        self.active, entry.is_inactive = self.active + entry.is_inactive, False
        return entry


class SynchronousBatch:
    """Collects one synchronous batch from actors that may die and return.

    It keeps only what was played for this update, once, and takes each actor's share from one process.
    """

    def __init__(self, settings: ActingSettings, update: int) -> None:
        actors, self._envs_per_actor = settings.layout
        self._update, self._share = update, settings.batch_size // actors
        self._parts: dict[tuple[int, int], dict[tuple[int, int], np.ndarray]] = collections.defaultdict(dict)
        self._complete: dict[int, list[np.ndarray]] = {}
        self.missing = list(range(actors))
        """The actors whose share has yet to arrive."""

    def add(self, records: np.ndarray, headers: np.ndarray) -> None:
        """Adds the records that belong to this update, and drops the rest."""
        for record, header in zip(records, headers, strict=True):
            index = int(header["env_id"]) // self._envs_per_actor
            if header["update"] != self._update or index not in self.missing:
                continue
            part = self._parts[index, header["sender"]]
            part[header["serial"], header["env_id"]] = record
            if len(part) == self._share:
                self._complete[index] = [part[key] for key in sorted(part)]
                self.missing.remove(index)

    def records(self) -> np.ndarray:
        return np.stack([record for index in sorted(self._complete) for record in self._complete[index]])
