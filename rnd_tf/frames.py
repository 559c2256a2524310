"""What the bonus sees of an observation: all of it, or the newest frame of a stack."""

import dataclasses

import numpy as np

from rl_core.environments.specs import ObservationSpec


def frame_spec(spec: ObservationSpec) -> ObservationSpec:
    return (
        dataclasses.replace(spec, shape=spec.shape[1:], is_frame_stack=False) if spec.is_frame_stack else spec
    )


def newest_frames(spec: ObservationSpec, observations: np.ndarray) -> np.ndarray:
    """Takes observations [T, B, ...]."""
    return np.ascontiguousarray(observations[:, :, -1] if spec.is_frame_stack else observations)
