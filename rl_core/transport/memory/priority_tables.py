"""Priority tables in this process's memory."""

from collections.abc import Iterator

import numpy as np

from rl_core.transport.base import Drawn, TableLayout, require_valid_priorities
from rl_core.transport.memory.packing import pack, pieces, unpack
from rl_core.transport.table_index import TableIndex


class MemoryPriorityTables:
    """Implements `PriorityTables`. An item's key is the number of items that were inserted before it."""

    def __init__(self, layout: TableLayout, seed: int) -> None:
        self._exponent, self._generator = layout.exponent, np.random.default_rng(seed)
        self._indices = [TableIndex(layout.capacity, layout.evict_lowest) for _ in range(layout.tables)]
        self._items: dict[int, tuple[int, bytes]] = {}
        self._inserted, self._item_size = 0, 1

    def insert(self, items: np.ndarray, serials: np.ndarray, priorities: np.ndarray, table: int = 0) -> None:
        require_valid_priorities(priorities)
        self._dtype, self._shape = items.dtype, items.shape[1:]
        rows = np.ascontiguousarray(items).reshape(len(items), -1).view(np.uint8)
        keys = self._inserted + np.arange(len(items))
        self._inserted, self._item_size = self._inserted + len(items), rows.shape[1]
        self._items.update(zip(keys.tolist(), zip(serials.tolist(), pack(rows), strict=True), strict=True))
        for key in self._indices[table].insert(keys, priorities).tolist():
            del self._items[key]

    def draw(self, count: int, table: int = 0) -> Drawn:
        index = self._indices[table]
        if not len(index.serials):
            raise LookupError(f"Table {table} is empty.")
        return self._read(index.serials[self._places(index.priorities, count)])

    def reprioritise(self, keys: np.ndarray, priorities: np.ndarray, table: int = 0) -> None:
        require_valid_priorities(priorities)
        is_held = np.array([key in self._items for key in keys.tolist()], bool)
        self._indices[table].reprioritise(keys[is_held], priorities[is_held])

    def drain(self, table: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        index = self._indices[table]
        for piece in pieces(len(index.serials), self._item_size):
            items, serials, _ = self._read(index.serials[piece])
            yield items, serials, index.priorities[piece]

    def close(self) -> None:
        self._items.clear()

    def _read(self, keys: np.ndarray) -> Drawn:
        serials, packed = zip(*(self._items[key] for key in keys.tolist()), strict=True)
        items = unpack(packed, self._item_size).view(self._dtype).reshape(len(keys), *self._shape)
        return Drawn(items, np.array(serials, np.int64), keys)

    def _places(self, priorities: np.ndarray, count: int) -> np.ndarray:
        if self._exponent is None or not priorities.any():
            return self._generator.integers(len(priorities), size=count)
        bounds = np.cumsum(priorities**self._exponent)
        return np.searchsorted(bounds / bounds[-1], self._generator.random(count), side="right")
