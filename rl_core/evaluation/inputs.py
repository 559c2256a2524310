"""Checks what a user passes to a policy, since a wrong input would give a wrong action in silence."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_core.errors import InputError
from rl_core.trajectory import Array


def checked_input(
    name: str, value: Array, shape: tuple[int, ...], dtype: np.dtype, space: Mapping[str, Any]
) -> np.ndarray:
    """Returns a batch as the model takes it. `space` describes its values, if it is an observation."""
    try:
        given = np.asarray(value)
        given = given if given.dtype.kind in "biuf" else given.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers ({error}).") from None
    if given.shape[1:] != shape[1:] or not given.ndim:
        raise InputError(f"Each {name} must have shape {shape[1:]}, but has {given.shape[1:]}.")
    if len(given) != shape[0]:
        raise InputError(f"{name} is a batch of {len(given)}, but the observation is a batch of {shape[0]}.")
    if given.dtype.kind == "f" and not np.isfinite(given).all():
        raise InputError(f"{name} holds NaN or infinity. Pass finite numbers.")
    array = given.astype(dtype, copy=False)
    if dtype.kind != "f" and array is not given and not np.array_equal(array, given):
        raise InputError(
            f"{name} must be {dtype.name}, which cannot hold these values, from {given.min():g} to "
            f"{given.max():g}. Pass it as the environment gives it: scaling is inside the policy."
        )
    if counts := space.get("counts", space.get("count")):
        lowest = np.asarray(space.get("starts", space.get("start")))
        values = array.reshape(len(array), -1)
        if ((values < lowest) | (values >= lowest + counts)).any():
            highest = lowest + counts - 1
            raise InputError(f"{name} must lie from {lowest} to {highest}, but is {array.squeeze()}.")
    return array
