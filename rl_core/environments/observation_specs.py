"""Describes observations in the form that networks need.

A Dict or Tuple observation travels as one row of bytes that holds all its leaves. So actors, the transport,
replay and the samplers handle one array, whatever the space, and only the encoder takes it apart.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rl_core.environments import nests
from rl_core.errors import InputError

MASK_KEY = "action_mask"
SMALLEST_IMAGE_SIDE = 36


class Leaf(NamedTuple):
    """One array of a Dict or Tuple observation."""

    path: nests.Path
    spec: "ObservationSpec"


@dataclass(frozen=True)
class ObservationSpec:
    """Describes the shape, dtype and kind of one observation."""

    shape: tuple[int, ...]
    dtype: np.dtype
    categories: range | None = None
    """The values of a Discrete observation."""
    is_pixels: bool = False
    """Whether values are bytes whose space spans 0 to 255."""
    is_frame_stack: bool = False
    """Whether the first axis holds the latest frames, newest last, zero before the episode's start."""
    each_categories: tuple[range, ...] = ()
    """The values of each entry of a MultiDiscrete observation."""
    leaves: tuple[Leaf, ...] = ()
    """Those of a nest, whose own shape and dtype are then those of its packed bytes."""
    mask_leaves: tuple[int, ...] = ()
    """The indices of the leaves that, joined in this order, say which actions are allowed."""
    channel_axes: tuple[int, ...] | None = None
    """The axes that are not a picture's height or width. None takes the shorter end of three for channels."""
    is_plain: bool = False
    """Whether a torso gets the shape as it is."""
    scale: int = 0
    """What values are divided by. 0 follows the space: 255 for pixels, and otherwise 1."""
    space: spaces.Space | None = field(default=None, compare=False, repr=False)
    """The space that a leaf came from."""
    is_halved: bool = False
    """Whether each pixel of a frame stack is the rounded mean of 2×2 that a saved policy is given."""

    @property
    def served(self) -> "ObservationSpec":
        """What a saved policy takes."""
        if not self.is_halved:
            return self
        stack, height, width = self.shape
        return dataclasses.replace(self, shape=(stack, 2 * height, 2 * width), is_halved=False)

    @property
    def divisor(self) -> int:
        return self.scale or (255 if self.is_pixels else 1)

    @property
    def is_categorical(self) -> bool:
        return self.categories is not None or bool(self.each_categories)

    @property
    def channels(self) -> tuple[int, ...]:
        """The axes that hold channels or frames."""
        if self.channel_axes is not None:
            return self.channel_axes
        return () if len(self.shape) != 3 else (0,) if self.shape[0] < self.shape[2] else (2,)

    @property
    def picture_shape(self) -> tuple[int, ...] | None:
        """The height, width and channels that a torso gets, or None if it cannot be taken for a picture."""
        sides = [size for axis, size in enumerate(self.shape) if axis not in self.channels]
        if self.is_plain or self.is_categorical or len(sides) != 2:
            return None
        return (*sides, math.prod(self.shape[axis] for axis in self.channels))

    @property
    def is_image(self) -> bool:
        """Whether it, or a leaf, looks like a picture that all the convolutional torsos can take."""
        if self.leaves:
            return any(leaf.spec.is_image for leaf in self.inputs)
        return self.picture_shape is not None and min(self.picture_shape[:2]) >= SMALLEST_IMAGE_SIDE

    @property
    def channels_first(self) -> bool:
        return self.channels == (0,) and not self.is_plain

    @property
    def all_leaves(self) -> tuple[Leaf, ...]:
        """Its leaves, or itself if it is no nest."""
        return self.leaves or (Leaf((), self),)

    @property
    def inputs(self) -> tuple[Leaf, ...]:
        """The leaves that a network reads: all but the action mask, unless there is nothing else."""
        read = tuple(leaf for index, leaf in enumerate(self.all_leaves) if index not in self.mask_leaves)
        return read or self.leaves

    @functools.cached_property
    def record(self) -> np.dtype:
        """The layout of a nest's packed bytes, with a field for each leaf."""
        return _record(self.leaves)

    def pack(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """Returns a batch of observations, given a batch [B, ...] for each of `all_leaves`."""
        if not self.leaves:
            return arrays[0]
        records = np.empty(len(arrays[0]), self.record)
        for index, array in enumerate(arrays):
            records[str(index)] = array
        return records.view(np.uint8).reshape(len(records), -1)

    def unpack(self, observations: np.ndarray) -> list[np.ndarray]:
        """Returns an array for each of `all_leaves`, with the leading axes of `observations`."""
        if not self.leaves:
            return [observations]
        records = np.ascontiguousarray(observations).view(self.record)[..., 0]
        return [records[str(index)] for index in range(len(self.leaves))]

    def as_nest(self, observations: np.ndarray) -> Any:
        """Returns `observations` as the environment nests them, with an array for each leaf."""
        return nests.build([leaf.path for leaf in self.all_leaves], self.unpack(observations))

    def mask(self, observations: np.ndarray) -> np.ndarray:
        """Returns which choices are allowed, [B, choices], in a batch of observations that has a mask."""
        arrays = self.unpack(observations)
        return np.concatenate([arrays[i].reshape(len(observations), -1) != 0 for i in self.mask_leaves], 1)


def _record(leaves: Sequence[Leaf]) -> np.dtype:
    return np.dtype([(str(index), leaf.spec.dtype, leaf.spec.shape) for index, leaf in enumerate(leaves)])


def discrete_values(space: Any) -> range:
    return range(space.start, space.start + space.n)


def is_encodable(space: spaces.Space) -> bool:
    kinds = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
    return isinstance(space, kinds) and 0 not in (space.shape or ())


def observation_spec(space: spaces.Space) -> ObservationSpec:
    """Builds the spec of a space. Leaves that cannot be encoded, such as text, are left out."""
    leaves = tuple(
        Leaf(path, replace(_leaf_spec(part), space=part))
        for path, part in nests.leaves_of(space)
        if is_encodable(part)
    )
    if not leaves:
        raise InputError(
            f"The observation space, {space}, has no Box, Discrete, MultiDiscrete or MultiBinary to learn "
            "from. Turn it into one in a gymnasium.ObservationWrapper, and pass --wrappers=module:Class."
        )
    if not leaves[0].path:
        return leaves[0].spec
    return ObservationSpec((_record(leaves).itemsize,), np.dtype(np.uint8), leaves=leaves)


def _leaf_spec(space: Any) -> ObservationSpec:
    if isinstance(space, spaces.Discrete):
        return ObservationSpec((), np.dtype(np.int64), categories=discrete_values(space))
    if isinstance(space, spaces.MultiDiscrete):
        pairs = zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
        each = tuple(range(start, start + count) for start, count in pairs)
        return ObservationSpec(space.shape, np.dtype(np.int64), each_categories=each)
    if isinstance(space, spaces.MultiBinary):
        return ObservationSpec(space.shape, np.dtype(np.int8))
    if space.dtype == np.uint8:
        return ObservationSpec(space.shape, np.dtype(np.uint8), is_pixels=bool(space.high.max() == 255))
    return ObservationSpec(space.shape, np.dtype(np.float32))


def describe_observation(spec: ObservationSpec) -> dict[str, Any]:
    """Describes an observation in values that JSON can hold."""
    if spec.leaves:
        return {"leaves": [{"path": list(path), **describe_observation(leaf)} for path, leaf in spec.leaves]}
    described: dict[str, Any] = {"shape": list(spec.shape), "dtype": spec.dtype.name}
    if spec.categories is not None:
        described |= {"count": len(spec.categories), "start": int(spec.categories.start)}
    if each := spec.each_categories:
        described |= {"counts": [len(values) for values in each], "starts": [v.start for v in each]}
    return described
