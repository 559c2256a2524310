"""Gymnasium's spaces as TF-Agents' specs, and back."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from tf_agents.specs import ArraySpec, BoundedArraySpec, tensor_spec

from rl_core.environments.specs import (
    ActionSpec,
    DiscreteActions,
    EnvironmentSpec,
    ObservationSpec,
    discrete_values,
    spec_from_spaces,
)
from rl_core.errors import InputError

# A spec has nothing but its name to say that its first axis is a stack of frames.
_FRAME_STACK = "frame_stack"


def spec_of_space(space: spaces.Space, is_observation: bool) -> Any:
    """Converts a Gymnasium space to a nest of specs.

    Box observations are uint8 or float32, as networks and exports take them.
    """
    if isinstance(space, spaces.Dict):
        return {name: spec_of_space(part, is_observation) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(spec_of_space(part, is_observation) for part in space)
    if isinstance(space, spaces.Discrete):
        values = discrete_values(space)
        return BoundedArraySpec((), np.int64, values[0], values[-1])
    if isinstance(space, spaces.MultiDiscrete):
        return _bounded(space.start, space.start + space.nvec - 1)
    if isinstance(space, spaces.MultiBinary):
        return BoundedArraySpec(space.shape, space.dtype, 0, 1)
    if isinstance(space, spaces.Box):
        dtype = np.dtype(np.float32) if is_observation and space.dtype != np.uint8 else space.dtype
        with np.errstate(over="ignore"):
            return _bounded(space.low.astype(dtype), space.high.astype(dtype))
    raise InputError(
        f"TF-Agents has no spec for a {type(space).__name__} space, {space}. Wrap the environment so that "
        "its spaces have a fixed shape."
    )


def observation_array_spec(spec: ObservationSpec) -> ArraySpec:
    if (values := spec.categories) is not None:
        return BoundedArraySpec((), spec.dtype, values[0], values[-1])
    if spec.is_pixels:
        return BoundedArraySpec(spec.shape, spec.dtype, 0, 255, _FRAME_STACK if spec.is_frame_stack else None)
    return ArraySpec(spec.shape, spec.dtype)


def action_array_spec(spec: ActionSpec) -> BoundedArraySpec:
    if isinstance(spec, DiscreteActions):
        return spec_of_space(spaces.Discrete(spec.count, start=spec.start), is_observation=False)
    return spec_of_space(spec.space, is_observation=False)


def spec_for_networks(observation: Any, action: Any) -> EnvironmentSpec:
    """Builds an `EnvironmentSpec` from the specs of any TF-Agents environment."""
    spec = spec_from_spaces("The environment", _space(observation, "observation"), _space(action, "action"))
    seen = dataclasses.replace(spec.observation, is_frame_stack=observation.name == _FRAME_STACK)
    return dataclasses.replace(spec, observation=seen)


def _bounded(low: np.ndarray, high: np.ndarray) -> BoundedArraySpec:
    # TF-Agents cannot draw a batch of integers between arrays, so equal bounds become one number.
    bounds = (bound.flat[0] if (bound == bound.flat[0]).all() else bound for bound in (low, high))
    return BoundedArraySpec(low.shape, low.dtype, *bounds)


def _space(spec: Any, role: str) -> spaces.Space:
    if tf.nest.is_nested(spec):
        wrapper = "FlattenActionWrapper" if role == "action" else "FlattenObservationsWrapper"
        raise InputError(f"The {role} spec must be one array, but is {spec}. Use TF-Agents' {wrapper}.")
    spec = tensor_spec.to_array_spec(spec)
    is_float = spec.dtype.kind == "f"
    if not isinstance(spec, BoundedArraySpec):
        if role == "action" and not is_float:
            raise InputError(f"Whole-number actions need bounds. Make {spec} a bounded spec.")
        if spec.dtype == np.uint8:
            return spaces.Box(0, 255, spec.shape, np.uint8)
        return spaces.Box(-np.inf, np.inf, spec.shape)
    if spec.shape == () and spec.dtype.kind in "iu":
        return spaces.Discrete(int(spec.maximum) - int(spec.minimum) + 1, start=int(spec.minimum))
    low, high = (np.broadcast_to(bound, spec.shape) for bound in (spec.minimum, spec.maximum))
    if is_float:  # TF-Agents writes "no bound" as the largest float.
        largest = np.finfo(spec.dtype).max
        low, high = np.where(low <= -largest, -np.inf, low), np.where(high >= largest, np.inf, high)
    return spaces.Box(low.astype(spec.dtype), high.astype(spec.dtype), dtype=spec.dtype)
