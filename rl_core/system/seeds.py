"""Independent random streams from one seed."""

import contextlib
import enum
import random
from collections.abc import Iterator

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
    TRANSPORT = 7
    EVALUATION = 8
    GLOBAL = 9
    BONUS = 10
    HINDSIGHT = 11


def derive_seed(seed: int, stream: Stream, *indices: int) -> int:
    """Returns an independent seed for `stream` and `indices`.

    It is below 2^30, so that it still fits ALE's int32 after each environment adds its index.
    """
    return int(np.random.SeedSequence([seed, stream, *indices]).generate_state(1)[0] >> 2)


@contextlib.contextmanager
def borrowed_global_generators(seed: int) -> Iterator[None]:
    """Seeds Python's and NumPy's global generators within the block, and then puts their states back."""
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
