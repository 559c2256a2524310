"""Estimates over seeds, with percentile bootstrap intervals (Agarwal et al., 2021, arXiv:2108.13264)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES, _PERCENTILES = 2000, (2.5, 97.5)


class Estimate(NamedTuple):
    """Holds a statistic and, if there is one, its 95% interval."""

    value: float
    low: float | None = None
    high: float | None = None


def interquartile_mean(samples: np.ndarray) -> np.ndarray:
    """Returns the mean along the last axis without the lowest and the highest quarter, rounded down."""
    cut = samples.shape[-1] // 4
    return np.sort(samples)[..., cut : samples.shape[-1] - cut].mean(axis=-1)


def estimate(
    strata: Sequence[Sequence[float]],
    statistic: Callable[[list[np.ndarray]], np.ndarray],
    has_spread: bool,
    errors: Sequence[Sequence[float]] | None = None,
) -> Estimate:
    """Returns `statistic` of the strata, with a stratified bootstrap interval if `has_spread`.

    Each stratum, such as a game's seeds, is resampled on its own along the last axis. A few seeds can agree
    by chance, so the interval also covers what each value's standard error in `errors` leaves open. If it
    has no width even then, there is none.
    """
    arrays = [np.asarray(stratum, float) for stratum in strata]
    value = float(statistic(arrays))
    if not has_spread:
        return Estimate(value)
    generator = np.random.default_rng(0)
    draws = [[generator.choice(array, (_RESAMPLES, len(array))) for array in arrays]]
    if errors is not None:
        pairs = zip(arrays, errors, strict=True)
        draws.append([generator.normal(array, error, (_RESAMPLES, len(array))) for array, error in pairs])
    lows, highs = np.percentile([statistic(draw) for draw in draws], _PERCENTILES, axis=1)
    low, high = float(lows.min()), float(highs.max())
    return Estimate(value, low, high) if _has_width(low, high) else Estimate(value)


def pooled_interquartile_mean(strata: list[np.ndarray]) -> np.ndarray:
    return interquartile_mean(np.concatenate(strata, axis=-1))


def band(curves: np.ndarray) -> np.ndarray:
    """Returns the bootstrap interval [2, points] of the mean of `curves` [runs, points].

    It is NaN where it would have no width.
    """
    count = len(curves)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES) / count
    interval = np.percentile(weights @ curves, _PERCENTILES, axis=0)
    return np.where(_has_width(*interval), interval, np.nan)


def _has_width(low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    return np.logical_not(np.isclose(low, high, rtol=1e-12, atol=0))
