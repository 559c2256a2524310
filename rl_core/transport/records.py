"""Packs each environment's unroll into one row of bytes, and back.

Reverb's cost is mostly per column, so one column is two to three times cheaper than one for each field.
Of a frame stack only the newest frame travels, which quarters what is compressed, sent and stored.
"""

from typing import NamedTuple

import numpy as np

from rl_core.environments.specs import EnvironmentSpec
from rl_core.trajectory import FIRST, TIME_MAJOR, Step, Unroll

_TIME_MAJOR = {*Step._fields, *TIME_MAJOR}


class Header(NamedTuple):
    """The part of a record that describes the actor that sent it."""

    sender: int = 0
    """Random, and new each time that an actor starts."""
    serial: int = 0
    update: int = 0
    """The latest learner update that the actor knew of."""
    waited: float = 0.0
    """The seconds that the actor has spent waiting so far."""


class RecordFormat:
    """The layout of one record: an environment's unroll, then its header."""

    def __init__(self, spec: EnvironmentSpec, state_size: int, unroll_length: int) -> None:
        observation, action = spec.observation, spec.action
        length, rows = unroll_length, unroll_length + 1
        self._extras = [extra.name for extra in spec.extras]
        self._stack = observation.shape[0] if observation.is_frame_stack else 0
        observation_shape = (rows, *observation.shape)
        if self._stack:
            observation_shape = (rows + self._stack - 1, *observation.shape[1:])
        self._dtype = np.dtype(
            [
                ("step_type", np.int32, (rows,)),
                ("observation", observation.dtype, observation_shape),
                ("prev_action", action.dtype, (rows, *action.shape)),
                ("reward", np.float32, (rows,)),
                ("discount", np.float32, (rows,)),
                ("behaviour", np.float32, (length, action.parameter_size)),
                ("initial_state", np.float32, (state_size,)),
                ("episode_return", np.float64, (length,)),
                ("episode_length", np.int64, (length,)),
                ("extras", [(extra.name, extra.dtype, (rows, *extra.shape)) for extra in spec.extras]),
                ("env_id", np.int32),
                ("task_id", np.int32),
                ("policy_version", np.int64),
                ("sender", np.int64),
                ("serial", np.int64),
                ("update", np.int64),
                ("waited", np.float64),
            ],
            align=True,
        )
        self.size = self._dtype.itemsize
        self.layout = {"record": str(self._dtype.descr)}

    def pack(self, unroll: Unroll, header: Header = Header()) -> np.ndarray:  # noqa: B008
        """Returns a record for each environment, as bytes [B, size]."""
        fields = unroll._asdict() | header._asdict()
        fields |= fields.pop("steps")._asdict()
        if self._stack:
            stacks = unroll.steps.observation
            fields["observation"] = np.concatenate([stacks[0, :, :-1].swapaxes(0, 1), stacks[:, :, -1]])
        records = np.zeros(len(unroll.env_id), self._dtype)
        for name, array in fields.pop("extras").items():
            records["extras"][name] = array.swapaxes(0, 1)
        for name, array in fields.items():
            records[name] = array.swapaxes(0, 1) if name in _TIME_MAJOR else array
        return records.view(np.uint8).reshape(len(records), self.size)

    def headers(self, rows: np.ndarray) -> np.ndarray:
        """Returns a view of bytes [B, size], with each `Header`'s fields and `env_id`."""
        return rows.view(self._dtype)[:, 0][["env_id", *Header._fields]]

    def unpack(self, rows: np.ndarray) -> Unroll:
        """Turns bytes [B, size] into an `Unroll`, ordered by `env_id` and then by arrival."""
        records = rows.view(self._dtype)[:, 0]
        # Which actor wrote first is a race, and it must not decide the order of a sum.
        if (np.diff(records["env_id"]) < 0).any():
            records = rows[np.argsort(records["env_id"], kind="stable")].view(self._dtype)[:, 0]
        fields = {
            name: records[name].swapaxes(0, 1) if name in _TIME_MAJOR else records[name]
            for name in (*Step._fields, *Unroll._fields[1:])
            if name != "extras"
        }
        extras = {name: records["extras"][name].swapaxes(0, 1) for name in self._extras}
        if self._stack:
            fields["observation"] = self._restack(fields["observation"], fields["step_type"])
        fields = {name: np.ascontiguousarray(array) for name, array in fields.items()}
        return Unroll(
            steps=Step(*(fields.pop(name) for name in Step._fields)),
            extras={name: np.ascontiguousarray(array) for name, array in extras.items()},
            **fields,
        )

    def blank(self) -> Unroll:
        """Returns one environment's unroll, all zeros."""
        return self.unpack(np.zeros((1, self.size), np.uint8))

    def _restack(self, frames: np.ndarray, step_type: np.ndarray) -> np.ndarray:
        rows, batch_size = step_type.shape
        stacks = np.empty((rows, batch_size, self._stack, *frames.shape[2:]), frames.dtype)
        for slot in range(self._stack):
            stacks[:, :, slot] = frames[slot : slot + rows]
        # Slots that would reach back before an episode's start are blank.
        for start, column in np.argwhere(step_type == FIRST):
            for age in range(min(self._stack - 1, rows - start)):
                stacks[start + age, column, : self._stack - 1 - age] = 0
        return stacks
