"""What a priority table holds, without the items themselves."""

import numpy as np


class TableIndex:
    """Lists one table's items by rising serial number, with their priorities, and evicts as Reverb does."""

    def __init__(self, capacity: int, evict_lowest: bool) -> None:
        self._capacity, self._evict_lowest = capacity, evict_lowest
        self.serials = np.zeros(0, np.int64)
        self.priorities = np.zeros(0, np.float64)
        self._written_at = np.zeros(0, np.int64)
        self._writes = 0

    def insert(self, serials: np.ndarray, priorities: np.ndarray) -> np.ndarray:
        """Adds items, and returns the serial numbers of those that they evict."""
        self.serials = np.concatenate([self.serials, serials])
        self.priorities = np.concatenate([self.priorities, priorities])
        self._written_at = np.concatenate([self._written_at, self._stamps(len(serials))])
        if (excess := len(self.serials) - self._capacity) <= 0:
            return serials[:0]
        kept = self._all_but_lowest(excess) if self._evict_lowest else np.arange(len(self.serials)) >= excess
        evicted, self.serials = self.serials[~kept], self.serials[kept]
        self.priorities, self._written_at = self.priorities[kept], self._written_at[kept]
        return evicted

    def reprioritise(self, serials: np.ndarray, priorities: np.ndarray) -> None:
        places = np.searchsorted(self.serials, serials)
        assert np.array_equal(self.serials[places], serials), "The index has lost step with its table."
        self.priorities[places], self._written_at[places] = priorities, self._stamps(len(serials))

    def _stamps(self, count: int) -> np.ndarray:
        self._writes += count
        return np.arange(self._writes - count, self._writes)

    def _all_but_lowest(self, count: int) -> np.ndarray:
        """Returns a mask that keeps all but the `count` lowest priorities.

        Among ties, Reverb's heap drops the item whose priority was written longest ago.
        """
        threshold = np.partition(self.priorities, count - 1)[count - 1]
        kept = self.priorities >= threshold
        tied = np.flatnonzero(self.priorities == threshold)
        still_to_drop = count - np.count_nonzero(~kept)
        kept[tied[np.argpartition(self._written_at[tied], still_to_drop - 1)[:still_to_drop]]] = False
        return kept
