"""The count-based bonus: Strehl and Littman (2008), and section 2.1 of the thesis."""

import numpy as np

from rl_core.bonuses.base import Batch
from rl_core.bonuses.batches import at_both_ends
from rl_core.bonuses.built_in import BuiltIn
from rl_core.bonuses.count_table import CountTable, digests
from rl_core.bonuses.episodes import first_visits


class Counts(BuiltIn):
    """Pays 1/√N, where N counts the visits of all environments to the observation that an action led to.

    The thesis prints 1/N, but the papers that it cites have the root.
    """

    def _build(self) -> None:
        settings = self._settings
        self.table = CountTable(settings.count_table_size)
        self.is_episodic = settings.first_visit_only
        self._first_visits = first_visits(settings.episode_memory)
        self._new_share = 0.0

    def keys(self, observations: np.ndarray) -> np.ndarray:
        """Returns the key that each of the packed observations [N, ...] is counted under."""
        return digests(observations)

    def _rewards(self, batch: Batch) -> np.ndarray:
        before, after = at_both_ends(self.keys, batch)
        counts = self.table.add(after)
        self._new_share = float(np.mean(counts == 1))
        gate = self._first_visits.visit(batch, before, after) if self.is_episodic else 1
        return gate / np.sqrt(counts)

    def metrics(self) -> dict[str, float]:
        return {"new_key_share": self._new_share}
