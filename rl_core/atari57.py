"""Published scores on the 57 Atari games, all with no-op starts and a cap of 108,000 frames.

In atari57.csv, `random` and `human` are DeepMind's, as published in dqn_zoo (Apache-2.0). The rest is
Table C.1 of the IMPALA paper (Espeholt et al., 2018), after 200M frames.
"""

import csv
import functools
from pathlib import Path
from typing import NamedTuple


class ReferenceScores(NamedTuple):
    random: float
    human: float
    impala_multitask: float
    impala_shallow: float
    impala_deep: float

    def human_normalised(self, score: float) -> float:
        """0 for random play and 1 for the human."""
        return (score - self.random) / (self.human - self.random)


@functools.cache
def reference_scores() -> dict[str, ReferenceScores]:
    """By the ROM's name, such as `space_invaders`."""
    rows = csv.DictReader(Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines())
    return {row["game"]: ReferenceScores(*(float(row[f]) for f in ReferenceScores._fields)) for row in rows}
