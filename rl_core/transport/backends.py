"""Chooses and opens the back end that implements the protocols in `base`. It loads Reverb only to use it."""

from typing import Any

import numpy as np
import tensorflow as tf

from rl_core.algorithm import ReplayNeeds
from rl_core.errors import InputError
from rl_core.settings.training import ActingSettings, TrainingSettings
from rl_core.system.imports import is_installed, require_reverb
from rl_core.transport.base import PriorityTables, TableLayout, Transport
from rl_core.transport.memory.packing import pack
from rl_core.transport.memory.priority_tables import MemoryPriorityTables
from rl_core.transport.memory.unrolls import MemoryTransport
from rl_core.transport.records import RecordFormat
from rl_core.transport.reverb.listening import require_usable


def uses_reverb(transport: str) -> bool:
    """Returns whether this value of `--transport` means Reverb here.

    A run's record keeps `auto` as it is, so that the run resumes on either stack.
    """
    return transport == "reverb" or (transport == "auto" and is_installed("reverb"))


def require_transport(settings: TrainingSettings) -> None:
    """Refuses a run whose transport is not installed, or cannot reach its actors."""
    placement = settings.placement
    if placement.has_remote_actors or placement.role == "actor":
        flag = "--cluster=ray" if placement.cluster == "ray" else f"--role={placement.role}"
        require_reverb(f"A run with {flag}", otherwise="leave that flag out to train in one process")
        if settings.acting.transport == "memory":
            raise InputError(f"--transport=memory stays in one process, so leave out either it or {flag}.")
    elif settings.acting.transport == "reverb":
        require_reverb("--transport=reverb", otherwise="pass --transport=memory")


def require_free_port(settings: ActingSettings) -> None:
    """Refuses a `--listen` or a `--port` that this machine cannot give, if the transport needs them."""
    if uses_reverb(settings.transport):
        require_usable(settings.listen, settings.port)


def open_transport(
    record_format: RecordFormat,
    settings: ActingSettings,
    replay: ReplayNeeds | None = None,
    seed: int = 0,
    handshake: dict[str, Any] | None = None,
) -> Transport:
    """Opens the queue, and replay if it is needed.

    Only Reverb posts a `handshake` for actors in other processes, and only the memory heeds the `seed`.
    """
    if not uses_reverb(settings.transport):
        return MemoryTransport(record_format, settings, replay, seed)
    from rl_core.transport.reverb.server import ReverbTransport

    return ReverbTransport(record_format, settings, replay, handshake)


def open_priority_tables(layout: TableLayout, transport: str = "auto", seed: int = 0) -> PriorityTables:
    if not uses_reverb(transport):
        return MemoryPriorityTables(layout, seed)
    from rl_core.transport.reverb.priority_tables import ReverbPriorityTables

    return ReverbPriorityTables(layout)


def stored_size(array: np.ndarray, transport: str) -> int:
    """Returns the bytes that `array` takes as one item, once the back end has compressed it."""
    if uses_reverb(transport):  # This op uses Snappy, as Reverb does.
        return len(tf.io.serialize_tensor(tf.raw_ops.CompressElement(components=[array])).numpy())
    return len(pack(np.frombuffer(array.tobytes(), np.uint8)[None])[0])
