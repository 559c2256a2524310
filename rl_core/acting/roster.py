"""What a learner knows of actors in other processes, which is what their unrolls tell it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

# An actor is missed once this long has passed and each of the others has had this many turns.
_ABSENCE_SECONDS, _ABSENCE_TURNS = 10.0, 5


@dataclass
class _Entry:
    sender: int
    seconds_waited: float
    heard_at: float = 0.0
    unrolls_before: int = 0
    """From all actors, when it was last heard."""
    is_absent: bool = False
    earlier_sender: int | None = None
    is_shared: bool = False


class Roster:
    def __init__(self, envs_per_actor: int, say: Callable[[str], None]) -> None:
        self._envs_per_actor, self._say = envs_per_actor, say
        self._entries: dict[int, _Entry] = {}
        self._unrolls, self._checked_at = 0, 0.0
        self.present = 0
        self.seconds_waited = 0.0
        """By the average actor."""

    def note(self, envelopes: np.ndarray) -> None:
        """Takes the envelopes of records as they arrive."""
        now = time.monotonic()
        self._unrolls += len(envelopes)
        columns = (envelopes["env_id"] // self._envs_per_actor, envelopes["sender"])
        waits = dict(zip(zip(*(c.tolist() for c in columns), strict=True), envelopes["waited"], strict=True))
        for (task, sender), waited in waits.items():
            entry = self._greet(task, sender, waited)
            self.seconds_waited += max(0, waited - entry.seconds_waited) / self.present
            entry.seconds_waited, entry.heard_at, entry.unrolls_before = waited, now, self._unrolls

    def miss_the_silent(self) -> None:
        if (now := time.monotonic()) - self._checked_at < 1:
            return
        self._checked_at, turn = now, self.present * self._envs_per_actor
        for task, entry in self._entries.items():
            silence, overtaken = now - entry.heard_at, self._unrolls - entry.unrolls_before
            if not entry.is_absent and silence > _ABSENCE_SECONDS and overtaken > _ABSENCE_TURNS * turn:
                entry.is_absent, self.present = True, self.present - 1
                self._say(f"Actor {task} has sent nothing for {silence:.0f} s. Going on without it.")

    def _greet(self, task: int, sender: int, waited: float) -> _Entry:
        if (entry := self._entries.get(task)) is None:
            entry = self._entries[task] = _Entry(sender, waited)
            self.present += 1
            self._say(f"Actor {task} has joined.")
        elif sender == entry.earlier_sender and not entry.is_shared:
            entry.is_shared = True
            self._say(f"Warning: two actors seem to have --task={task}. Give each its own number.")
        elif entry.is_absent or (sender != entry.sender and not entry.is_shared):
            self._say(f"Actor {task} is back.")
        if sender != entry.sender:
            entry.earlier_sender, entry.sender, entry.seconds_waited = entry.sender, sender, waited
        self.present, entry.is_absent = self.present + entry.is_absent, False
        return entry


def name_actors(tasks: Iterable[int]) -> str:
    numbers = [str(task) for task in tasks]
    shown = ", ".join(numbers[:10]) + (f" and {len(numbers) - 10} more" if len(numbers) > 10 else "")
    return f"actor{'s' if len(numbers) > 1 else ''} {shown}"
