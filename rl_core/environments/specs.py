"""Describes an environment's spaces, time limit and tasks, in the form that networks need."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from rl_core.environments import nests
from rl_core.environments.action_specs import (
    ActionSpec,
    BoxActions,
    DiscreteActions,
    action_spec,
    parts_of,
    random_allowed,
)
from rl_core.environments.extras import EXTRAS, Extra
from rl_core.environments.observation_specs import (
    MASK_KEY,
    ObservationSpec,
    describe_observation,
    discrete_values,
    is_encodable,
    observation_spec,
)
from rl_core.errors import InputError

__all__ = [
    "ActionSpec",
    "BoxActions",
    "DiscreteActions",
    "EnvironmentSpec",
    "ObservationSpec",
    "describe_spaces",
    "discrete_values",
    "observation_spec",
    "spec_from_spaces",
]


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
    notes: tuple[str, ...] = ()
    """Lines for start-up to print about it."""

    def random_actions(self, generator: np.random.Generator, observations: np.ndarray) -> np.ndarray:
        """Draws an action for each observation, uniformly among those that are allowed."""
        if self.observation.mask_leaves:
            return random_allowed(self.action, generator, self.observation.mask(observations))
        return self.action.random(generator, len(observations))


def spec_from_spaces(
    name: str, observation: spaces.Space, action: spaces.Space, time_limit: int | None = None
) -> EnvironmentSpec:
    """Builds a spec from Gymnasium spaces, and refuses those that cannot be trained on."""
    try:
        actions = action_spec(action)
        seen = _with_mask(observation_spec(observation), actions)
    except InputError as error:
        raise InputError(f"{name} cannot be trained on. {error}") from None
    notes = tuple(
        f"{nests.name_of('Observation', path)}: left out, since a {type(space).__name__} cannot be encoded"
        for path, space in nests.leaves_of(observation)
        if not is_encodable(space)
    )
    return EnvironmentSpec(name, seen, actions, time_limit=time_limit, notes=notes)


def _with_mask(observation: ObservationSpec, actions: ActionSpec) -> ObservationSpec:
    """Marks the leaves under the key action_mask, in the order of the action's parts."""
    leaves, order = observation.leaves, [part.path for part in parts_of(actions)]
    found = [index for index, leaf in enumerate(leaves) if leaf.path[0] == MASK_KEY]
    if not (found and actions.counts):
        return observation
    if all(leaves[index].path[1:] in order for index in found):
        found.sort(key=lambda index: order.index(leaves[index].path[1:]))
    if (size := sum(math.prod(leaves[index].spec.shape) for index in found)) != sum(actions.counts):
        raise InputError(
            f"Its {MASK_KEY} has {size} entries, and needs {sum(actions.counts)}: one for each value of each "
            "discrete part of the action, in order. If it is no such mask, give it another key."
        )
    return dataclasses.replace(observation, mask_leaves=tuple(found))


def describe_spaces(spec: EnvironmentSpec) -> dict[str, Any]:
    """Describes the observation and the action in values that JSON can hold."""
    return {"observation": describe_observation(spec.observation), "action": spec.action.describe()}
