"""The record that actors write and learners read. Everything is time-major.

    row          0    1    2     3      4    5 (= T, and row 0 of the next unroll)
    step_type    MID  MID  LAST  FIRST  MID  MID
    observation  x7   x8   x9    y0     y1   y2
    reward       r6   r7   r8    0      s0   s1
    discount     1    1    d     1      1    1      d = 0 if terminated, 1 at a time limit
    valid        1    1    0     1      1    -

Fields are NumPy arrays in actors and the transport, and tensors inside a compiled function.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tree

FIRST, MID, LAST = 0, 1, 2

BONUS = "bonus"
"""The key in `Unroll.extras` of a weighted bonus that is to join the reward. A learner adds it."""

ARM = "arm"
"""The key in `Unroll.extras` of the member of a policy family that plays each row's episode."""

Array = Any


class Step(NamedTuple):
    """One time step: an observation, and the action, reward and discount that led to it."""

    step_type: Array
    observation: Array
    prev_action: Array
    """The action that led here, as the policy drew it. It means nothing on a FIRST row."""
    reward: Array
    """Raw: neither clipped nor scaled."""
    discount: Array
    """0 where the episode terminated or a life was lost, else 1."""


class _UnrollFields(NamedTuple):
    steps: Step
    """[T+1, B]"""
    behaviour: Array
    """[T, B, parameters]: the full distribution μ that each action was drawn from."""
    initial_state: Array
    """[B, state size]: the recurrent state before row 0."""
    episode_return: Array
    """[T, B]: the episode's raw score after each transition."""
    episode_length: Array
    """[T, B]: its steps after each transition."""
    extras: dict[str, Array]
    """[T+1, B, ...] each: the arrays that `rl_core.environments.extras` lists, by name."""
    env_id: Array
    """[B]"""
    task_id: Array
    """[B]"""
    policy_version: Array
    """[B]: the number of updates behind the weights that acted."""


class Unroll(_UnrollFields):
    """T steps of B environments.

    Version 1 had a field `room` in the place of `extras`. Programs may still pass it and read it.
    """

    __slots__ = ()

    def __new__(
        cls,
        steps: Step,
        behaviour: Array,
        initial_state: Array,
        episode_return: Array,
        episode_length: Array,
        room: Array = None,
        env_id: Array = None,
        task_id: Array = None,
        policy_version: Array = None,
        *,
        extras: Any = None,
    ) -> "Unroll":
        if extras is None:  # Whatever rebuilds a named tuple passes `extras` by position.
            extras = {"room": room} if hasattr(room, "shape") else room
        episodes, ids = (episode_return, episode_length), (env_id, task_id, policy_version)
        return super().__new__(cls, steps, behaviour, initial_state, *episodes, extras, *ids)

    @property
    def room(self) -> Array:
        return self.extras and self.extras["room"]

    def _replace(self, **fields: Any) -> "Unroll":
        if "room" in fields:
            fields["extras"] = {**self.extras, "room": fields.pop("room")}
        return super()._replace(**fields)


class Transitions(NamedTuple):
    """An unroll as transitions: row t holds the action in observation t and its result. All are [T, B]."""

    actions: Array
    rewards: Array
    discounts: Array
    valid: Array
    """False on the LAST→FIRST row, where no action was taken."""
    ends_episode: Array


def to_transitions(unroll: Unroll) -> Transitions:
    """Aligns each action and its result with its observation. Losses need no other shift in time."""
    steps = unroll.steps
    return Transitions(
        actions=steps.prev_action[1:],
        rewards=steps.reward[1:],
        discounts=steps.discount[1:],
        valid=steps.step_type[:-1] != LAST,
        ends_episode=steps.step_type[1:] == LAST,
    )


def rooms_reached(unroll: Unroll) -> Array:
    """Returns the room [T, B] that each transition led to, or None if the unroll has no rooms."""
    return unroll.room[1:] if "room" in (unroll.extras or ()) else None


TIME_MAJOR = ("steps", "behaviour", "episode_return", "episode_length", "extras")
"""The fields whose first axis is time. In the others it is the environment."""


def select_environments(unroll: Unroll, columns: Array) -> Unroll:
    """Returns a copy of the environments at the indices `columns`."""
    return _map_fields(lambda axis, rows: np.take(rows, columns, axis), unroll)


def slice_environments(unroll: Unroll, columns: slice) -> Unroll:
    """Returns a slice of the environments. It works on tensors too, and skips fields that are None."""

    def cut(axis: int, rows: Array) -> Array:
        return None if rows is None else rows[:, columns] if axis else rows[columns]

    return _map_fields(cut, unroll)


def join_environments(*unrolls: Unroll, concatenate: Callable[..., Array] = np.concatenate) -> Unroll:
    """Concatenates unrolls along the batch axis."""
    return _map_fields(lambda axis, *parts: concatenate(parts, axis), *unrolls)


def _map_fields(function: Callable[..., Array], *unrolls: Unroll) -> Unroll:
    """Calls `function` with the axis of the environments, and each unroll's array, for every array."""
    return Unroll(
        *(
            tree.map_structure(functools.partial(function, int(name in TIME_MAJOR)), *fields)
            for name, *fields in zip(Unroll._fields, *unrolls, strict=True)
        )
    )
