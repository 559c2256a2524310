"""Describes each kind of action space, and converts the policy's actions to the environment's."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rl_core.environments import nests
from rl_core.environments.observation_specs import discrete_values
from rl_core.errors import InputError


@dataclass(frozen=True)
class DiscreteActions:
    """A Discrete action space. The policy picks an index from 0; the environment's begin at `start`."""

    count: int
    start: int = 0
    environment_dtype: np.dtype = field(default=np.dtype(np.int64), repr=False, compare=False)

    shape = environment_shape = ()
    dtype = np.dtype(np.int32)

    @property
    def parameter_size(self) -> int:
        return self.count

    @property
    def counts(self) -> tuple[int, ...]:
        return (self.count,)

    @property
    def starts(self) -> tuple[int, ...]:
        return (self.start,)

    def to_environment(self, actions: np.ndarray) -> np.ndarray:
        return (actions.astype(np.int64) + self.start).astype(self.environment_dtype, copy=False)

    def random(self, generator: np.random.Generator, batch_size: int) -> np.ndarray:
        return generator.integers(self.count, size=batch_size, dtype=self.dtype)

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Returns the actions with the highest of `scores` [B, parameters]."""
        return scores.argmax(-1).astype(self.dtype)

    def describe(self) -> dict[str, Any]:
        return {"count": self.count, "start": int(self.start)}


@dataclass(frozen=True)
class MultiDiscreteActions:
    """A MultiDiscrete or MultiBinary action space. The policy picks a flat vector of indices from 0."""

    counts: tuple[int, ...]
    starts: tuple[int, ...]
    environment_shape: tuple[int, ...]
    environment_dtype: np.dtype

    dtype = np.dtype(np.int32)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.counts),)

    @property
    def parameter_size(self) -> int:
        return sum(self.counts)

    def to_environment(self, actions: np.ndarray) -> np.ndarray:
        values = actions.astype(np.int64) + self.starts
        return values.astype(self.environment_dtype).reshape(-1, *self.environment_shape)

    def random(self, generator: np.random.Generator, batch_size: int) -> np.ndarray:
        return generator.integers(self.counts, size=(batch_size, *self.shape), dtype=self.dtype)

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Returns the actions with the highest of `scores` [B, parameters] in each entry."""
        entries = np.split(scores, np.cumsum(self.counts[:-1], dtype=int), -1)
        return np.stack([entry.argmax(-1) for entry in entries], -1).astype(self.dtype)

    def describe(self) -> dict[str, Any]:
        return {
            "shape": list(self.environment_shape),
            "counts": list(self.counts),
            "starts": list(self.starts),
        }


class BoxActions:
    """A Box action space. The policy draws a flat vector in which −1 and 1 are the environment's bounds.

    A dimension that lacks a bound is not rescaled. Nor is one whose bound is just the limit of its type.
    """

    dtype = np.dtype(np.float32)
    counts: tuple[int, ...] = ()

    def __init__(self, space: spaces.Box) -> None:
        self.space = space
        self.environment_shape, self.environment_dtype = space.shape, np.dtype(space.dtype)
        self.is_integer = not np.issubdtype(space.dtype, np.floating)
        self.low, self.high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
        # Bytes and shorts are chosen for their range, so their limits are real bounds.
        limit = (
            np.iinfo(np.int32).max if self.is_integer else min(float(np.finfo(str(space.dtype)).max), 1e38)
        )
        self.bounded = (self.low > -limit) & (self.high < limit)
        low, high = np.where(self.bounded, self.low, -1), np.where(self.bounded, self.high, 1)
        self.centre, self.half_range = (high + low) / 2, (high - low) / 2
        self.size = self.low.size
        self.shape = (self.size,)
        self.parameter_size = 2 * self.size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BoxActions) and self.space == other.space

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        return repr(self.space)

    def to_environment(self, actions: np.ndarray) -> np.ndarray:
        """Returns a rescaled, clipped copy. The unroll keeps the raw sample, whose density is known."""
        scaled = np.clip(self.centre + self.half_range * actions, self.low, self.high)
        scaled = np.rint(scaled) if self.is_integer else scaled
        return scaled.astype(self.space.dtype).reshape(-1, *self.space.shape)

    def from_environment(self, actions: np.ndarray) -> np.ndarray:
        """Returns flat actions [..., size] in the policy's units."""
        return (actions - self.centre) / np.where(self.half_range, self.half_range, 1)

    def random(self, generator: np.random.Generator, batch_size: int) -> np.ndarray:
        return generator.uniform(-1, 1, (batch_size, self.size)).astype(self.dtype)

    def describe(self) -> dict[str, Any]:
        # JSON has no infinity.
        low, high = ([x if math.isfinite(x) else None for x in b.tolist()] for b in (self.low, self.high))
        return {"shape": list(self.space.shape), "low": low, "high": high}


LeafActions = DiscreteActions | MultiDiscreteActions | BoxActions


class Part(NamedTuple):
    """One leaf of an action space, and its place in the policy's flat actions and parameters."""

    path: nests.Path
    spec: LeafActions
    columns: slice
    parameters: slice


class NestedActions:
    """A Dict or Tuple action space. The policy draws its parts independently, into one flat vector."""

    dtype = np.dtype(np.float32)

    def __init__(self, leaves: Sequence[tuple[nests.Path, LeafActions]]) -> None:
        columns = _slices([math.prod(spec.shape) for _, spec in leaves])
        parameters = _slices([spec.parameter_size for _, spec in leaves])
        self.parts = [Part(*leaf, *places) for leaf, *places in zip(leaves, columns, parameters, strict=True)]
        self.shape, self.parameter_size = (columns[-1].stop,), parameters[-1].stop
        self.counts = tuple(count for _, spec in leaves for count in spec.counts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NestedActions) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        return repr(self.nest([part.spec for part in self.parts]))

    def nest(self, values: Sequence[Any]) -> Any:
        """Returns `values`, one for each part, as the environment nests them."""
        return nests.build([part.path for part in self.parts], values)

    def to_environment(self, actions: np.ndarray) -> np.ndarray:
        """Returns an array of objects, with a dict or a tuple for each environment."""
        rows = zip(*environment_leaves(self, actions), strict=True)
        return np.fromiter(map(self.nest, rows), object, len(actions))

    def random(self, generator: np.random.Generator, batch_size: int) -> np.ndarray:
        return join_parts(self, [part.spec.random(generator, batch_size) for part in self.parts]).astype(
            self.dtype
        )

    def describe(self) -> dict[str, Any]:
        return {"leaves": [{"path": list(part.path), **part.spec.describe()} for part in self.parts]}


ActionSpec = LeafActions | NestedActions


def parts_of(spec: ActionSpec) -> list[Part]:
    """Returns the leaves of an action space, which are just itself if it is no nest."""
    if isinstance(spec, NestedActions):
        return spec.parts
    return [Part((), spec, slice(0, math.prod(spec.shape)), slice(0, spec.parameter_size))]


def join_parts(spec: ActionSpec, actions: Sequence[np.ndarray]) -> np.ndarray:
    """Joins a batch of actions for each part into the policy's actions."""
    flat = np.concatenate([part.reshape(len(part), -1) for part in actions], 1)
    return (flat if spec.dtype.kind == "f" else flat.astype(spec.dtype)).reshape(-1, *spec.shape)


def environment_leaves(spec: ActionSpec, actions: np.ndarray) -> list[np.ndarray]:
    """Converts a batch of the policy's actions to a batch for each part, in the environment's units."""
    flat = actions.reshape(len(actions), -1)
    return [
        own.to_environment(flat[:, columns].reshape(-1, *own.shape)) for _, own, columns, _ in parts_of(spec)
    ]


def random_allowed(spec: ActionSpec, generator: np.random.Generator, mask: np.ndarray) -> np.ndarray:
    """Draws uniformly among the actions that `mask` [B, choices] allows."""
    scores, parts = generator.random(mask.shape) + mask, parts_of(spec)
    places = _slices([sum(part.spec.counts) for part in parts])
    drawn = [
        own.random(generator, len(mask)) if isinstance(own, BoxActions) else own.best(scores[:, place])
        for (_, own, _, _), place in zip(parts, places, strict=True)
    ]
    return join_parts(spec, drawn).astype(spec.dtype)


def action_spec(space: spaces.Space) -> ActionSpec:
    """Builds the spec of an action space, and refuses one that no policy head can draw from."""
    leaves = [(path, _leaf_spec(path, part)) for path, part in nests.leaves_of(space)]
    if not leaves:
        raise InputError(f"The action space, {space}, is empty. Give it something to choose.")
    if not leaves[0][0]:
        return leaves[0][1]
    nested = NestedActions(leaves)
    if not space.contains(nested.to_environment(np.zeros((1, *nested.shape), nested.dtype))[0]):
        raise InputError(f"The action space, {space}, needs text for its keys, and no empty part.")
    return nested


def _leaf_spec(path: nests.Path, space: Any) -> LeafActions:
    if isinstance(space, spaces.Discrete):
        values = discrete_values(space)
        return DiscreteActions(len(values), values.start, np.dtype(space.dtype))
    if isinstance(space, spaces.MultiDiscrete):
        counts, starts = (tuple(array.ravel().tolist()) for array in (space.nvec, space.start))
        return MultiDiscreteActions(counts, starts, space.shape, np.dtype(space.dtype))
    if isinstance(space, spaces.MultiBinary):
        size = math.prod(space.shape)
        return MultiDiscreteActions((2,) * size, (0,) * size, space.shape, np.dtype(space.dtype))
    if isinstance(space, spaces.Box):
        return BoxActions(space)
    raise InputError(
        f"The {nests.name_of('action', path)} is a {type(space).__name__} space, and a policy can draw only "
        "from Box, Discrete, MultiDiscrete and MultiBinary, or Dicts and Tuples of them. Offer one of those "
        "in a gymnasium.ActionWrapper, and pass --wrappers=module:Class."
    )


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*pair) for pair in itertools.pairwise([0, *itertools.accumulate(sizes)])]
