"""Gymnasium's spaces as TF-Agents' specs, and back."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from tf_agents.specs import ArraySpec, BoundedArraySpec, tensor_spec

from rl_core.environments import nests
from rl_core.environments.action_specs import MultiDiscreteActions, NestedActions
from rl_core.environments.observation_specs import is_encodable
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
# Nor that an array of integers holds choices, and not amounts.
_MULTI_DISCRETE, _MULTI_BINARY = "multi_discrete", "multi_binary"


def spec_of_space(space: spaces.Space, is_observation: bool) -> Any:
    """Converts a Gymnasium space to a nest of specs.

    Box observations are uint8 or float32, as networks and exports take them. A leaf of an observation
    that has no spec, such as text, is left out.
    """
    if isinstance(space, spaces.Dict | spaces.Tuple):
        kept = [(p, leaf) for p, leaf in nests.leaves_of(space) if not is_observation or is_encodable(leaf)]
        return nests.build(
            [path for path, _ in kept], [spec_of_space(leaf, is_observation) for _, leaf in kept]
        )
    if isinstance(space, spaces.Discrete):
        values = discrete_values(space)
        return BoundedArraySpec((), np.int64, values[0], values[-1])
    if isinstance(space, spaces.MultiDiscrete):
        return _bounded(space.start, space.start + space.nvec - 1, _MULTI_DISCRETE)
    if isinstance(space, spaces.MultiBinary):
        return BoundedArraySpec(space.shape, space.dtype, 0, 1, _MULTI_BINARY)
    if isinstance(space, spaces.Box):
        dtype = np.dtype(np.float32) if is_observation and space.dtype != np.uint8 else space.dtype
        with np.errstate(over="ignore"):
            return _bounded(space.low.astype(dtype), space.high.astype(dtype))
    raise InputError(
        f"TF-Agents has no spec for a {type(space).__name__} space, {space}. Wrap the environment so that "
        "its spaces have a fixed shape."
    )


def observation_array_spec(spec: ObservationSpec) -> Any:
    if spec.leaves:
        return nests.build(
            [path for path, _ in spec.leaves], [observation_array_spec(s) for _, s in spec.leaves]
        )
    if (values := spec.categories) is not None:
        return BoundedArraySpec((), spec.dtype, values[0], values[-1])
    if spec.is_pixels:
        return BoundedArraySpec(spec.shape, spec.dtype, 0, 255, _FRAME_STACK if spec.is_frame_stack else None)
    return ArraySpec(spec.shape, spec.dtype)


def action_array_spec(spec: ActionSpec) -> Any:
    if isinstance(spec, NestedActions):
        return spec.nest([action_array_spec(part.spec) for part in spec.parts])
    if isinstance(spec, DiscreteActions):
        return spec_of_space(spaces.Discrete(spec.count, start=spec.start), is_observation=False)
    if isinstance(spec, MultiDiscreteActions):
        low, counts = (np.reshape(each, spec.environment_shape) for each in (spec.starts, spec.counts))
        return _bounded(*(bound.astype(spec.environment_dtype) for bound in (low, low + counts - 1)))
    return spec_of_space(spec.space, is_observation=False)


def spec_for_networks(observation: Any, action: Any) -> EnvironmentSpec:
    """Builds an `EnvironmentSpec` from the specs of any TF-Agents environment."""
    spec = spec_from_spaces("The environment", _space(observation, "observation"), _space(action, "action"))
    is_frame_stack = not tf.nest.is_nested(observation) and observation.name == _FRAME_STACK
    return dataclasses.replace(
        spec, observation=dataclasses.replace(spec.observation, is_frame_stack=is_frame_stack)
    )


def observation_leaves(spec: ObservationSpec, observation: Any) -> list[tf.Tensor]:
    """Returns the tensors of a time step's observation, in the order and the types of `spec`'s leaves."""
    return [tf.cast(nests.pick(observation, path), leaf.dtype) for path, leaf in spec.all_leaves]


def _bounded(low: np.ndarray, high: np.ndarray, name: str | None = None) -> BoundedArraySpec:
    # TF-Agents cannot draw a batch of integers between arrays, so equal bounds become one number.
    bounds = (bound.flat[0] if (bound == bound.flat[0]).all() else bound for bound in (low, high))
    return BoundedArraySpec(low.shape, low.dtype, *bounds, name=name)


def _space(spec: Any, role: str) -> spaces.Space:
    if isinstance(spec, Mapping):
        return spaces.Dict([(key, _space(part, role)) for key, part in spec.items()])
    if tf.nest.is_nested(spec):
        return spaces.Tuple([_space(part, role) for part in spec])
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
    if spec.name == _MULTI_BINARY:
        return spaces.MultiBinary(spec.shape)
    if spec.name == _MULTI_DISCRETE:
        return spaces.MultiDiscrete(high - low + 1, spec.dtype, start=low)
    if is_float:  # TF-Agents writes "no bound" as the largest float.
        largest = np.finfo(spec.dtype).max
        low, high = np.where(low <= -largest, -np.inf, low), np.where(high >= largest, np.inf, high)
    return spaces.Box(low.astype(spec.dtype), high.astype(spec.dtype), dtype=spec.dtype)
