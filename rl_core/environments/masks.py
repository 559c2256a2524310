"""Moves an action mask from `info` or `action_masks()` into the observation, where networks find it."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_core.environments import nests
from rl_core.environments.action_specs import ActionSpec, action_spec, parts_of
from rl_core.environments.observation_specs import MASK_KEY
from rl_core.errors import InputError, RunError


def with_mask(observation: Any, mask: Any) -> dict[str, Any]:
    """Adds a mask to a dict. Any other observation goes under the key observation. It takes spaces too."""
    return {
        **(observation if isinstance(observation, Mapping) else {"observation": observation}),
        MASK_KEY: mask,
    }


def flat_mask(mask: Any, paths: list[Any]) -> np.ndarray:
    """Returns a mask as one vector. It may be one already, or be nested as the action's parts at `paths`."""
    if isinstance(mask, Mapping):
        mask = [nests.pick(mask, path) for path in paths]
    if isinstance(mask, tuple | list) and not np.isscalar(mask[0]):
        return np.concatenate([flat_mask(part, paths) for part in mask])
    return np.not_equal(mask, 0).ravel().astype(np.int8)


def require_some_allowed(name: str, actions: ActionSpec, masks: np.ndarray) -> None:
    """Raises a RunError if one of `masks` [B, choices] leaves a part of the action with no value."""
    if not np.logical_or.reduceat(masks, np.cumsum([0, *actions.counts[:-1]]), 1).all():
        raise RunError(
            f"{name} returned an action mask that allows nothing, in an episode that goes on. A mask is 1 "
            "where an action is allowed. End the episode there, or allow an action that does nothing."
        )


class MaskInObservation(gymnasium.Wrapper):
    """Adds to each observation the mask in `info["action_mask"]`, or else that of `action_masks()`."""

    def __init__(self, env: gymnasium.Env, name: str) -> None:
        super().__init__(env)
        actions = action_spec(env.action_space)
        self._name, self._size = name, sum(actions.counts)
        self._paths = [part.path for part in parts_of(actions) if part.spec.counts]
        if not self._size:
            raise InputError(f"{name} has no discrete action to mask. Leave out --action_masks.")
        self._method = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
        parts = with_mask(env.observation_space, spaces.MultiBinary(self._size))
        self.observation_space = spaces.Dict(list(parts.items()))

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        return with_mask(observation, self._mask(info)), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            with_mask(observation, self._mask(info, terminated or truncated)),
            reward,
            terminated,
            truncated,
            info,
        )

    def _mask(self, info: Mapping[str, Any] | None, has_ended: bool = False) -> np.ndarray:
        given = (info or {}).get(MASK_KEY)
        if given is None and self._method:
            given = self._method()
        if given is None and has_ended:
            return np.ones(self._size, np.int8)
        if given is None:
            raise InputError(
                f"--action_masks needs info[{MASK_KEY!r}] from both reset and step, or a method "
                f"action_masks(), and {self._name} gave neither. Add one, or leave the flag out."
            )
        if len(mask := flat_mask(given, self._paths)) != self._size:
            raise InputError(
                f"{self._name} gave an action mask of {len(mask)} entries, and needs {self._size}: one for "
                "each value of each discrete part of the action, in order."
            )
        return mask
