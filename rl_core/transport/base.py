"""The protocols that a transport's back end implements, and the values that pass through them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rl_core.algorithm import Buffer
from rl_core.errors import RunError
from rl_core.trajectory import Array, Unroll
from rl_core.transport.records import RecordFormat


class LinkError(RunError):
    """A call to the transport failed, as when another learner has replaced the one that was meant."""


class Weights(NamedTuple):
    """A network's weights on their way to the actors."""

    version: int
    """The number of updates that led to them."""
    tensors: Sequence[Array]


class UnrollWriter(Protocol):
    """Writes one actor's unrolls to the queue and replay. Each environment's unroll becomes one record."""

    def write(self, unroll: Unroll, update: int = 0, seconds_waited: float = 0.0) -> None:
        """Sends `unroll` without blocking. The other arguments go into each record's header."""

    def flush(self, timeout: float) -> bool:
        """Waits for room in the queue, and returns whether everything was taken. If not, call it again."""

    def close(self) -> None:
        """Drops whatever has not been sent."""


class UnrollQueue(Protocol):
    """A bounded queue of records, each of which the learner takes once, oldest first."""

    @property
    def size(self) -> int:
        """The number of records that are waiting."""

    def wait_for(self, count: int, timeout: float) -> bool:
        """Returns whether the queue held `count` records within `timeout` seconds."""

    def take(self, count: int) -> np.ndarray:
        """Removes `count` records [count, bytes]. It never blocks: too few is a LookupError."""


class ReplayBuffer(Buffer, Protocol):
    """Holds the most recent records, up to a capacity. It drains as bytes [N, size], oldest first."""

    def sample(self, count: int) -> np.ndarray | None:
        """Draws records [count, bytes] uniformly with replacement, or None while it holds too few."""


class Transport(Protocol):
    """The learner's end of the transport. Whatever is written goes to the queue, and to replay if any."""

    @property
    def format(self) -> RecordFormat: ...

    @property
    def queue(self) -> UnrollQueue: ...

    @property
    def replay(self) -> ReplayBuffer | None: ...

    def writer(self) -> UnrollWriter:
        """Returns a new writer, for one actor in this process."""

    def close(self) -> None:
        """Frees everything. Close the writers first."""


class Drawn(NamedTuple):
    """Items drawn from a priority table."""

    items: np.ndarray
    serials: np.ndarray
    keys: np.ndarray
    """The back end's own names for the items, which `reprioritise` takes."""


class TableLayout(NamedTuple):
    """The size and rules of a set of priority tables."""

    tables: int
    capacity: int
    """Items in each table."""
    exponent: float | None
    """Items are drawn in proportion to their priority to this power. None draws uniformly."""
    evict_lowest: bool = False
    """A full table drops its lowest priority, and among ties the one written longest ago. Otherwise it
    drops its oldest item."""


class PriorityTables(Protocol):
    """Tables of single arrays, which one thread fills, draws from and reprioritises.

    A priority that is negative or not finite is a RunError, and changes nothing.
    """

    def insert(self, items: np.ndarray, serials: np.ndarray, priorities: np.ndarray, table: int = 0) -> None:
        """Stores `items` [N, ...] in order, each with the caller's serial number."""

    def draw(self, count: int, table: int = 0) -> Drawn:
        """Draws with replacement, by the latest priorities. An empty table is a LookupError."""

    def reprioritise(self, keys: np.ndarray, priorities: np.ndarray, table: int = 0) -> None:
        """Gives new priorities to items that were drawn. It skips any that have been evicted since."""

    def drain(self, table: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yields the arguments of the `insert` calls that would fill the table again, by serial number."""

    def close(self) -> None: ...


def require_valid_priorities(priorities: np.ndarray) -> None:
    """Refuses a negative priority, which hangs Reverb, and one that is not finite, which corrupts a table."""
    if not (np.isfinite(priorities) & (priorities >= 0)).all():
        raise RunError("A priority is negative or not finite, so it was kept from the table.")
