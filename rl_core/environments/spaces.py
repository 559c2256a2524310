"""Turns specs back into Gymnasium spaces, for users' code. Leaves that training left out stay out."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rl_core.environments import nests
from rl_core.environments.action_specs import ActionSpec, BoxActions, DiscreteActions, LeafActions, parts_of
from rl_core.environments.observation_specs import ObservationSpec


def observation_space(spec: ObservationSpec) -> spaces.Space:
    paths, leaves = zip(*spec.all_leaves, strict=True)
    return _as_space(nests.build(paths, [_observation_leaf(leaf) for leaf in leaves]))


def action_space(spec: ActionSpec) -> spaces.Space:
    parts = parts_of(spec)
    return _as_space(nests.build([part.path for part in parts], [_action_leaf(part.spec) for part in parts]))


def _as_space(nest: Any) -> spaces.Space:
    if isinstance(nest, dict):
        return spaces.Dict([(key, _as_space(part)) for key, part in nest.items()])
    return spaces.Tuple(map(_as_space, nest)) if isinstance(nest, tuple) else nest


def _observation_leaf(leaf: ObservationSpec) -> spaces.Space:
    # Only Atari's frames come from no space.
    return spaces.Box(0, 255, leaf.shape, np.uint8) if leaf.space is None else leaf.space


def _action_leaf(leaf: LeafActions) -> spaces.Space:
    if isinstance(leaf, DiscreteActions):
        return spaces.Discrete(leaf.count, start=leaf.start)
    if isinstance(leaf, BoxActions):
        return leaf.space
    counts, starts = (np.reshape(values, leaf.environment_shape) for values in (leaf.counts, leaf.starts))
    return spaces.MultiDiscrete(counts, start=starts)
