"""Turns unrolls into the batches that bonuses take, and batches into the arrays that networks take."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tree

from rl_core.bonuses.base import Batch
from rl_core.environments import nests
from rl_core.environments.action_specs import ActionSpec, BoxActions, environment_leaves, parts_of
from rl_core.environments.specs import EnvironmentSpec, ObservationSpec
from rl_core.trajectory import FIRST, LAST, Array, Step

CHUNK_ELEMENTS = 2_000_000  # Long batches go through a network in pieces that stay in the cache.


def to_batch(spec: EnvironmentSpec, steps: Step, env_ids: np.ndarray) -> Batch:
    """Returns the transitions between `steps` [T+1, B], as the environment had them."""
    observations, drawn = spec.observation.as_nest(np.asarray(steps.observation)), steps.prev_action[1:]
    leaves = environment_leaves(spec.action, drawn.reshape(-1, *spec.action.shape))
    return Batch(
        observations=tree.map_structure(lambda rows: rows[:-1], observations),
        actions=nests.build(
            [part.path for part in parts_of(spec.action)],
            [leaf.reshape(*drawn.shape[:2], *leaf.shape[1:]) for leaf in leaves],
        ),
        next_observations=tree.map_structure(lambda rows: rows[1:], observations),
        starts_episode=steps.step_type[:-1] == FIRST,
        valid=steps.step_type[:-1] != LAST,
        env_ids=env_ids,
    )


def packed(spec: ObservationSpec, observations: Any) -> np.ndarray:
    """Returns observations [T, B, ...], which may be a nest, as the one array that an encoder takes."""
    leaves = [np.asarray(nests.pick(observations, path), leaf.dtype) for path, leaf in spec.all_leaves]
    leading = leaves[0].shape[:2]
    for array, (path, leaf) in zip(leaves, spec.all_leaves, strict=True):
        if array.shape != (*leading, *leaf.shape) or len(leading) < 2 or 0 in leading:
            raise ValueError(
                f"Expected {nests.name_of('observations', path)} with axes of time and environments, "
                f"and then {leaf.shape}, but got shape {array.shape}."
            )
    if not spec.leaves:
        return leaves[0]
    return spec.pack([array.reshape(-1, *array.shape[2:]) for array in leaves]).reshape(*leading, -1)


def embedded_size(spec: ActionSpec) -> int:
    return sum(sum(part.spec.counts) or math.prod(part.spec.shape) for part in parts_of(spec))


def embedded(spec: ActionSpec, actions: Any) -> np.ndarray:
    """Maps actions [T, B, ...] to [T, B, size]: one-hot choices, and ±1 at a Box's bounds."""
    pieces = []
    for path, part, _, _ in parts_of(spec):
        values = np.asarray(nests.pick(actions, path))
        values = values.reshape(*values.shape[:2], -1)
        if isinstance(part, BoxActions):
            pieces.append(part.from_environment(values))
            continue
        for index, (start, count) in enumerate(zip(part.starts, part.counts, strict=True)):
            pieces.append(values[..., index, None] == start + np.arange(count))
    return np.concatenate(pieces, -1, dtype=np.float32)


class Pairs(NamedTuple):
    """Transitions that share their observations, so that a network sees each observation once."""

    states: Array
    """[N, ...]"""
    before: Array
    """[M]: each transition's index into `states`."""
    after: Array
    actions: Array
    """[M, size]"""

    def pieces(self) -> Iterator["Pairs"]:
        size = max(1, CHUNK_ELEMENTS // self.states[0].size)
        for start in range(0, len(self.before), size):
            rows = slice(start, start + size)
            used, places = np.unique([self.before[rows], self.after[rows]], return_inverse=True)
            before, after = places.reshape(2, -1)
            yield Pairs(self.states[used], before, after, self.actions[rows])


def valid_pairs(batch: Batch) -> Pairs:
    """Returns a packed batch's valid transitions, one column after another."""
    states, before, after = _states(batch)
    return Pairs(states, *(rows.swapaxes(0, 1)[batch.valid.T] for rows in (before, after, batch.actions)))


def at_both_ends(function: Callable[[np.ndarray], Array], batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Returns `function` of a packed batch's observations, and of its next ones, both [T, B, ...]."""
    states, before, after = _states(batch)
    values = in_chunks(function, states)
    return values[before], values[after]


def in_chunks(function: Callable[[np.ndarray], Array], rows: np.ndarray) -> np.ndarray:
    """Returns `function(rows)`, which treats each row alone, computed a piece at a time."""
    size = max(1, CHUNK_ELEMENTS // rows[0].size)
    return np.concatenate([function(rows[start : start + size]) for start in range(0, len(rows), size)])


def _states(batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each observation once, and the indices [T, B] of every transition's two ends."""
    after = np.arange(batch.valid.size).reshape(batch.valid.shape)
    # Elsewhere an observation is the next one of the row before.
    is_new = batch.starts_episode.copy()
    is_new[0] = True
    before = np.roll(after, 1, axis=0)
    before[is_new] = after.size + np.arange(is_new.sum())
    following = batch.next_observations.reshape(after.size, *batch.next_observations.shape[2:])
    return np.concatenate([following, batch.observations[is_new]]), before, after
