"""What the bonus sees of an observation: all of it, or the newest frame of a stack."""

import dataclasses

import numpy as np

from rl_core.environments.specs import ObservationSpec


def frame_spec(spec: ObservationSpec) -> ObservationSpec:
    """Returns the spec of one frame of a stack, or `spec` itself if it is no stack."""
    return (
        dataclasses.replace(spec, shape=spec.shape[1:], is_frame_stack=False) if spec.is_frame_stack else spec
    )


def newest_frames(spec: ObservationSpec, observations: np.ndarray) -> np.ndarray:
    """Returns the newest frame of each observation [T, B, ...], or all of it if it is no stack."""
    return np.ascontiguousarray(observations[:, :, -1] if spec.is_frame_stack else observations)
