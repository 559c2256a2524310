"""Reads everything out of a Reverb table, which has no call that lists its items."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import reverb

from rl_core.system.watchdog import report_saving
from rl_core.transport.memory.packing import pack, pieces, unpack

_DRAWS = 512


def drain_table(
    table: reverb.Table, client: reverb.Client, order: Callable[[np.ndarray], list[Any]]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Empties a table of rows of bytes, by deleting what it draws. Yields rows and their priorities.

    `order` returns a sort key for each of some rows.
    """
    held: list[tuple[Any, bytes, float]] = []
    size = 1
    while left := table.info.current_size:
        draws = client.sample(table.name, min(left, _DRAWS), emit_timesteps=False)
        samples = {sample.info.key: sample for sample in draws}
        client.mutate_priorities(table.name, deletes=list(samples))
        rows = np.stack([sample.data[0] for sample in samples.values()])
        held += zip(order(rows), pack(rows), (s.info.priority for s in samples.values()), strict=True)
        size = rows.shape[1]
        report_saving()
    held.sort(key=lambda item: item[0])
    for piece in pieces(len(held), size):
        _, packed, priorities = zip(*held[piece], strict=True)
        yield unpack(packed, size), np.array(priorities)
