"""Describes an environment's observation and action spaces, in the form that networks need."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_core.environments.extras import EXTRAS, Extra
from rl_core.errors import InputError


@dataclass(frozen=True)
class ObservationSpec:
    """Describes the shape, dtype and kind of one observation."""

    shape: tuple[int, ...]
    dtype: np.dtype
    categories: range | None = None
    """The values of a Discrete observation."""
    is_pixels: bool = False
    """Whether values are bytes that span 0 to 255."""
    is_frame_stack: bool = False
    """Whether the first axis holds the latest frames, newest last, zero before the episode's start."""

    @property
    def is_image(self) -> bool:
        """Whether it looks like a picture that all the convolutional torsos can take."""
        return len(self.shape) in (2, 3) and sorted(self.shape)[-2] >= 36

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] < self.shape[2]


@dataclass(frozen=True)
class DiscreteActions:
    """A Discrete action space. The policy picks an index from 0; the environment's begin at `start`."""

    count: int
    start: int = 0

    shape = ()
    dtype = np.dtype(np.int32)

    @property
    def parameter_size(self) -> int:
        return self.count

    def to_environment(self, actions: np.ndarray) -> np.ndarray:
        return actions.astype(np.int64) + self.start

    def random(self, generator: np.random.Generator, batch_size: int) -> np.ndarray:
        return generator.integers(self.count, size=batch_size, dtype=self.dtype)


class BoxActions:
    """A Box action space. The policy draws a flat vector in which −1 and 1 are the environment's bounds.

    A dimension that lacks a bound is not rescaled.
    """

    dtype = np.dtype(np.float32)

    def __init__(self, space: spaces.Box) -> None:
        self.space = space
        self.low, self.high = (bound.astype(np.float64).ravel() for bound in (space.low, space.high))
        self.bounded = np.isfinite(self.low) & np.isfinite(self.high)
        low, high = np.where(self.bounded, self.low, -1), np.where(self.bounded, self.high, 1)
        self.centre, self.half_range = (high + low) / 2, (high - low) / 2
        self.is_integer = not np.issubdtype(space.dtype, np.floating)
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

    def random(self, generator: np.random.Generator, batch_size: int) -> np.ndarray:
        return generator.uniform(-1, 1, (batch_size, self.size)).astype(self.dtype)


ActionSpec = DiscreteActions | BoxActions


@dataclass(frozen=True)
class EnvironmentSpec:
    """Describes an environment: its spaces, time limit and tasks."""

    name: str
    observation: ObservationSpec
    action: ActionSpec
    frames_per_step: int = 1
    time_limit: int | None = None
    """In frames."""
    tasks: tuple[str, ...] = ()
    """The environments' names, if there are several."""
    extras: tuple[Extra, ...] = field(default_factory=lambda: tuple(EXTRAS))
    """What travels with each observation."""


def spec_from_spaces(
    name: str, observation: spaces.Space, action: spaces.Space, time_limit: int | None = None
) -> EnvironmentSpec:
    """Builds a spec from Gymnasium spaces, and refuses any but Box and Discrete."""
    remedies = {
        "observation": (observation, "gymnasium.wrappers.FlattenObservation"),
        "action": (action, "gymnasium.wrappers.TransformAction"),
    }
    for role, (space, wrapper) in remedies.items():
        if not isinstance(space, spaces.Box | spaces.Discrete):
            raise InputError(
                f"{name} has a {type(space).__name__} {role} space, {space}. Only Box and Discrete are "
                f"supported. Wrap it (with {wrapper}, say), register the result and pass --env=module:Id."
            )
    return EnvironmentSpec(name, observation_spec(observation), _action_spec(action), time_limit=time_limit)


def discrete_values(space: Any) -> range:
    return range(space.start, space.start + space.n)


def observation_spec(space: spaces.Space) -> ObservationSpec:
    if isinstance(space, spaces.Discrete):
        return ObservationSpec((), np.dtype(np.int64), categories=discrete_values(space))
    assert isinstance(space, spaces.Box)
    if space.dtype == np.uint8:
        return ObservationSpec(space.shape, np.dtype(np.uint8), is_pixels=bool(space.high.max() == 255))
    return ObservationSpec(space.shape, np.dtype(np.float32))


def _action_spec(space: spaces.Space) -> ActionSpec:
    if isinstance(space, spaces.Discrete):
        values = discrete_values(space)
        return DiscreteActions(len(values), values.start)
    assert isinstance(space, spaces.Box)
    return BoxActions(space)


def describe_spaces(spec: EnvironmentSpec) -> dict[str, Any]:
    """Describes the observation and the action in values that JSON can hold."""
    seen, actions = spec.observation, spec.action
    observation: dict[str, Any] = {"shape": list(seen.shape), "dtype": seen.dtype.name}
    if seen.categories is not None:
        observation |= {"count": len(seen.categories), "start": int(seen.categories.start)}
    if isinstance(actions, DiscreteActions):
        return {"observation": observation, "action": {"count": actions.count, "start": int(actions.start)}}
    # JSON has no infinity.
    low, high = ([x if math.isfinite(x) else None for x in b.tolist()] for b in (actions.low, actions.high))
    action = {"shape": list(actions.space.shape), "low": low, "high": high}
    return {"observation": observation, "action": action}
