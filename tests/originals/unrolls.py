"""Turns a recorded batch, which marks the ends of episodes with `done`, into an unroll."""

import numpy as np

from rl_core.environments.rooms import NO_ROOM
from rl_core.trajectory import FIRST, LAST, MID, Step, Unroll

# Fills the rows that nothing may depend on. A zero could hide a missing mask.
_FILLER = 1


class Rows:
    """Maps a batch's rows to an unroll's: all MID, or with a LAST row inserted after each `done`."""

    def __init__(self, batch, last_rows):
        self._batch, self._last_rows = batch, last_rows
        self._done = np.array(batch["done"], bool)
        self._inserts = self._done & last_rows

    def padded(self, rows, filler=_FILLER):
        """Adds a row of `filler` to [T, B, ...] or [T+1, B, ...] wherever the unroll has a LAST row."""
        columns = zip(np.swapaxes(rows, 0, 1), self._inserts.T, strict=True)
        return np.stack([np.insert(column, np.flatnonzero(at) + 1, filler, 0) for column, at in columns], 1)

    def recorded(self, rows):
        """Keeps those of an unroll's transitions that the batch has, [T, B]."""
        is_recorded = self.padded(np.ones_like(self._done), False)
        return np.stack([column[keep] for column, keep in zip(rows.T, is_recorded.T, strict=True)], 1)

    def unroll(self, observations, actions, behaviour):
        """Builds the unroll from these arrays and the batch's rewards."""
        ends = self._on_arrival(self._done, False)
        step_type = np.full(ends.shape, MID, np.int32)
        if self._last_rows:
            step_type[ends] = LAST
            step_type[1:][ends[:-1]] = FIRST
        size = ends.shape[1]
        return Unroll(
            steps=Step(
                step_type=step_type,
                observation=self.padded(observations),
                prev_action=self._on_arrival(actions),
                reward=self._on_arrival(np.float32(self._batch["rewards"])),
                discount=np.float32(~ends),
            ),
            behaviour=self.padded(behaviour),
            initial_state=np.zeros((size, 0), np.float32),
            episode_return=np.zeros(ends[1:].shape, np.float32),
            episode_length=np.zeros(ends[1:].shape, np.int64),
            extras={"room": np.full(ends.shape, NO_ROOM, np.int64)},
            env_id=np.arange(size),
            task_id=np.zeros(size, np.int64),
            policy_version=np.zeros(size, np.int64),
        )

    def _on_arrival(self, rows, filler=_FILLER):
        """Moves each transition's value to the row of the observation that it led to."""
        return np.insert(self.padded(rows, filler), 0, filler, 0)
