"""Counts the rooms visited, in all and in each episode."""

import collections
import statistics

import numpy as np

from rl_core.environments.rooms import NO_ROOM
from rl_core.storage.checkpoints import Progress
from rl_core.trajectory import LAST, Unroll, to_transitions

_EPISODE_WINDOW = 100


class RoomMetrics:
    """Counts visited rooms, with its totals in `progress`.

    It logs nothing if the environment names no room.
    """

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._this_episode: dict[int, set[int]] = collections.defaultdict(set)

    def count(self, unroll: Unroll) -> dict[tuple[int, int], int]:
        """Returns the room count of each episode that ended, by the row and column of its last transition."""
        progress, all_rooms, counts = self._progress, unroll.extras["room"], {}
        progress.rooms = sorted({*progress.rooms, *np.unique(all_rooms).tolist()} - {NO_ROOM})
        if not progress.rooms:
            return {}
        ends = to_transitions(unroll).ends_episode
        for column, env_id in enumerate(unroll.env_id.tolist()):
            rooms, visited = all_rooms[:, column].tolist(), self._this_episode[env_id]
            start = 1 if unroll.steps.step_type[0, column] == LAST else 0  # That row is counted already.
            for row in np.flatnonzero(ends[:, column]).tolist():
                counts[row, column] = len(visited.union(rooms[start : row + 2]) - {NO_ROOM})
                visited.clear()
                start = row + 2
            visited.update(rooms[start:])
        recent = progress.recent_room_counts + [counts[ending] for ending in sorted(counts)]
        progress.recent_room_counts = recent[-_EPISODE_WINDOW:]
        return counts

    def metrics(self) -> dict[str, float | None]:
        progress, recent = self._progress, self._progress.recent_room_counts
        if not progress.rooms:
            return {}
        return {
            "rooms": len(progress.rooms),
            "rooms_per_episode": statistics.fmean(recent) if recent else None,
            "hours": progress.seconds / 3600,
        }
