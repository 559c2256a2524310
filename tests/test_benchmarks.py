import math
import random

import pytest

from benchmarks.kills import Victim
from benchmarks.learning import Outcome
from benchmarks.peers.__main__ import compare_times


def reached(seconds):
    return Outcome(1_000_000, seconds, 19.0, 700.0)


def test_a_peer_that_fell_short_counts_with_the_time_it_had():
    stopped = Outcome(math.inf, math.inf, 4.0, 800.0)
    pairs = [(stopped, reached(200)), (reached(500), reached(300)), (stopped, reached(400))]
    assert compare_times(pairs).splitlines() == [
        "Peer 800 (500 to 800), ours 300 (200 to 400), ratio 0.50 (0.25 to 0.60)",
        "The peer fell short in 2 of 3 pairs, whose ratios are upper bounds.",
    ]
    assert "bounds" not in compare_times(pairs[1:2])


@pytest.mark.slow
def test_a_run_survives_kills_in_a_checkpoint_an_evaluation_and_its_export(tmp_path):
    victim = Victim(tmp_path, "acer", "auto", random.Random(1))
    assert "missed" not in [victim.kill(aim) for aim in ("checkpoint", "evaluation", "export")]
    assert victim.finish() > 0
