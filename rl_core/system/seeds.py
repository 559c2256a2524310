"""Independent random streams from one seed."""

import enum

import numpy as np


class Stream(enum.IntEnum):
    """The uses of randomness, each of which gets its own seed."""

    ENVIRONMENT = 0
    ACTIONS = 1
    RANDOM_PLAY = 2
    LEARNER = 3
    ACTOR = 4
    MEMBER = 5
    EVOLUTION = 6


def derive_seed(seed: int, stream: Stream, *indices: int) -> int:
    """Returns an independent seed for `stream` and `indices`.

    It is below 2^30, so that it still fits ALE's int32 after each environment adds its index.
    """
    return int(np.random.SeedSequence([seed, stream, *indices]).generate_state(1)[0] >> 2)
