"""Opens the back end that implements the protocols in `base`."""

from rl_core.algorithm import ReplayNeeds
from rl_core.settings.training import ActingSettings
from rl_core.transport.base import PriorityTables, TableLayout, Transport
from rl_core.transport.records import RecordFormat
from rl_core.transport.reverb.priority_tables import ReverbPriorityTables
from rl_core.transport.reverb.server import ReverbTransport


def open_transport(
    record_format: RecordFormat, settings: ActingSettings, replay: ReplayNeeds | None = None
) -> Transport:
    """Opens the queue, and replay if it is needed, for actors in this process."""
    return ReverbTransport(record_format, settings, replay)


def open_priority_tables(layout: TableLayout) -> PriorityTables:
    return ReverbPriorityTables(layout)
