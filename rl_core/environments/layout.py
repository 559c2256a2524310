"""Decides how a network reads each leaf of an observation: which axes are channels, and on what scale."""

import dataclasses
import math
from collections.abc import Sequence

from rl_core.environments.observation_specs import Leaf, ObservationSpec
from rl_core.errors import InputError
from rl_core.settings.training import FIRST_RELEASE_LAYOUT, NetworkSettings

LARGEST_UNSCALED, _DARKEST_PICTURE = 16, 64


def interpreted(spec: ObservationSpec, settings: NetworkSettings) -> ObservationSpec:
    """Returns `spec`, with the layout and the scale that the settings give to each leaf that is read."""
    if spec.is_frame_stack and settings.observation_layout in ("channels_last", "plain"):
        raise InputError(
            f"--observation_layout={settings.observation_layout} does not suit Atari, whose observations are "
            "stacks of frames. Leave the flag out."
        )
    inputs, scales = spec.inputs, settings.observation_scale or (0,)
    if len(scales) not in (1, len(inputs)):
        raise InputError(
            f"--observation_scale has {len(scales)} numbers, and the observation has {len(inputs)} leaves. "
            "Give one for each, in the order that start-up lists them, or one for all."
        )
    read = {
        leaf.path: dataclasses.replace(_laid_out(leaf.spec, settings.observation_layout), scale=scale)
        for leaf, scale in zip(inputs, scales * (len(inputs) // len(scales)), strict=True)
        if not leaf.spec.is_categorical
    }
    if not spec.leaves:
        return read.get((), spec)
    return dataclasses.replace(
        spec, leaves=tuple(Leaf(path, read.get(path, own)) for path, own in spec.leaves)
    )


def needs_scale(leaf: ObservationSpec) -> bool:
    """Returns whether real observations must tell a leaf's scale: that of bytes, or of a picture or board."""
    is_known = leaf.is_frame_stack or leaf.is_categorical or leaf.dtype == "int8"
    return not is_known and (leaf.dtype == "uint8" or len(leaf.shape) > 1)


def scales_for(leaves: Sequence[Leaf], peaks: Sequence[float]) -> tuple[int, ...]:
    """Returns a divisor for each leaf, from the largest magnitude that was seen in it.

    The steps are coarse, so that other episodes would give the same. Small codes stay as they are.
    """

    def scale(leaf: ObservationSpec, peak: float) -> int:
        if not needs_scale(leaf):
            return 1
        if not peak:
            return leaf.divisor
        if peak <= LARGEST_UNSCALED:
            return 1
        return (
            255 if _DARKEST_PICTURE < peak <= 255 else max(_DARKEST_PICTURE, 2 ** math.ceil(math.log2(peak)))
        )

    return tuple(scale(leaf.spec, peak) for leaf, peak in zip(leaves, peaks, strict=True))


def _laid_out(leaf: ObservationSpec, layout: str | None) -> ObservationSpec:
    shape = leaf.shape
    if leaf.is_frame_stack:
        return leaf
    if layout == "plain":
        return dataclasses.replace(leaf, is_plain=True)
    if layout == FIRST_RELEASE_LAYOUT or len(shape) not in (3, 4):
        return leaf
    # Of four axes, the first is a stack of frames, which join the channels.
    frames = (0,) * (len(shape) - 3)
    is_first = _looks_channels_first(*shape[-3:])
    if layout in ("channels_first", "channels_last") or (layout == "frames" and not frames):
        is_first = layout != "channels_last"
    return dataclasses.replace(leaf, channel_axes=(*frames, len(frames) if is_first else len(shape) - 1))


def _looks_channels_first(first: int, middle: int, last: int) -> bool:
    """Takes two equal neighbours for the sides of a square, and otherwise the shorter end for channels."""
    return first != middle and (middle == last or first < last)
