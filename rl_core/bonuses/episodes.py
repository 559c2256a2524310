"""Keeps a memory for each environment's present episode, across unrolls."""

import collections
import itertools
from collections.abc import Callable
from typing import Protocol

import numpy as np

from rl_core.bonuses.base import Batch


class Memory(Protocol):
    """What one episode has seen."""

    def visit(self, states: np.ndarray) -> np.ndarray:
        """Scores each of `states` [N, ...] against all before it, and remembers it."""


class EpisodicMemories:
    """Holds a `Memory` for each environment. No checkpoint needs them, since a resume starts new episodes."""

    def __init__(self, make: Callable[[], Memory]) -> None:
        self._make = make
        self._memories: dict[int, Memory] = {}

    def visit(self, batch: Batch, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Scores the state `after` each transition, [T, B]. An episode's first state is only stored."""
        scores = np.zeros(batch.valid.shape)
        for column, env_id in enumerate(batch.env_ids.tolist()):
            starts, valid = batch.starts_episode[:, column], batch.valid[:, column]
            for start, end in itertools.pairwise(sorted({0, *np.flatnonzero(starts).tolist(), len(starts)})):
                if starts[start] or env_id not in self._memories:
                    self._memories[env_id] = self._make()
                    self._memories[env_id].visit(before[start : start + 1, column])
                if len(rows := start + np.flatnonzero(valid[start:end])):
                    scores[rows, column] = self._memories[env_id].visit(after[rows, column])
        return scores


class FirstVisits:
    """Scores 1 for a key that is new to the episode, and else 0: Henaff et al. (2023), equation 8.

    Beyond `capacity` keys it forgets the oldest.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._seen: collections.OrderedDict[int, None] = collections.OrderedDict()

    def visit(self, states: np.ndarray) -> np.ndarray:
        is_new = np.zeros(len(states))
        for index, key in enumerate(states.tolist()):
            if key not in self._seen:
                is_new[index], self._seen[key] = 1, None
                if len(self._seen) > self._capacity:
                    self._seen.popitem(last=False)
        return is_new


def first_visits(capacity: int) -> EpisodicMemories:
    """Returns the gate that passes only an episode's first visit to a key."""
    return EpisodicMemories(lambda: FirstVisits(capacity))
