"""Sums up the scalars that several steps logged."""

import collections
from collections.abc import Iterable, Mapping

import numpy as np

from rl_core.trajectory import Array


def combine_figures(steps: Iterable[Mapping[str, Array]]) -> dict[str, float]:
    """The mean of each figure over the steps that have it, or the maximum if its name ends in _max."""
    samples = collections.defaultdict(list)
    for figures in steps:
        for name, value in figures.items():
            samples[name].append(float(value))
    return {
        name: float(np.max(values) if name.endswith("_max") else np.mean(values))
        for name, values in samples.items()
    }
