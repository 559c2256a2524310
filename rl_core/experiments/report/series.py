"""Reads one number from a log as a curve of moving means, in memory that does not grow with the log."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rl_core.storage.log_reading import Chunk, is_number, numbers_in, read_chunks, sample_lines

POINTS = 200
AXES = ("frames", "hours")

_LONGEST_SAMPLED_BLOCK = 500


class Series(NamedTuple):
    """Holds a metric's values, with the frames and hours at each."""

    frames: np.ndarray
    hours: np.ndarray
    values: np.ndarray

    def at(self, places: np.ndarray | slice) -> "Series":
        return Series(*(array[places] for array in self))

    def first_reaching(self, threshold: float) -> tuple[float, float] | None:
        """Returns the frames and hours of the first value that is at least `threshold`."""
        reached = np.flatnonzero(self.values >= threshold)
        return (self.frames[reached[0]], self.hours[reached[0]]) if len(reached) else None


class Source(NamedTuple):
    """Says where a metric is logged, and how many of its values each point of its curve averages."""

    path: Path
    key: str
    smoothing: int = 1

    def first_reaching(self, threshold: float) -> tuple[float, float] | None:
        """Returns the frames and hours of the first moving mean that is at least `threshold`."""
        for chunk, means in self._moving_means():
            if means.max() >= threshold and (moment := self._placed(chunk, means).first_reaching(threshold)):
                return moment
        return None

    def curve(self) -> Series:
        """Returns evenly spaced moving means. A log with too few values for one gives the mean of all."""
        if pieces := [thinned(self._placed(chunk, means)) for chunk, means in self._moving_means()]:
            return thinned(Series(*map(np.concatenate, zip(*pieces, strict=True))))
        total, count, last = 0.0, 0, None
        for chunk, values in self._values():
            total, count, last = total + values.sum(), count + len(values), chunk
        return self._placed(last, np.array([total / count])) if last else series_of([], self.key)

    def sampled_curve(self) -> Series:
        """Returns the curve of a key that every line has, and reads only the lines that it shows if few."""
        if self.smoothing > _LONGEST_SAMPLED_BLOCK:
            return self.curve()
        means = [
            block[-1] | {self.key: statistics.fmean(values)}
            for block in sample_lines(self.path, POINTS, self.smoothing)
            if (values := [line[self.key] for line in block if is_number(line.get(self.key))])
        ]
        return series_of(means, self.key)

    def _values(self) -> Iterator[tuple[Chunk, np.ndarray]]:
        for chunk in read_chunks(self.path):
            (values,) = chunk.numbers(self.key)
            if len(known := values[np.isfinite(values)]):
                yield chunk, known

    def _moving_means(self) -> Iterator[tuple[Chunk, np.ndarray]]:
        """Yields the means of `smoothing` values in a row, with the chunk in which they end."""
        sums, width = np.zeros(1), self.smoothing
        for chunk, values in self._values():
            sums = np.concatenate([sums[-width:], sums[-1] + np.cumsum(values)])
            if len(means := (sums[width:] - sums[:-width]) / width):
                yield chunk, means

    def _placed(self, chunk: Chunk, means: np.ndarray) -> Series:
        """Gives `means` the frames and hours of the chunk's last values. Reading those triples the cost."""
        columns = chunk.numbers("frames", "seconds", self.key)
        columns = columns[:, np.isfinite(columns[2])][:, -len(means) :]
        columns[2] = means[len(means) - columns.shape[1] :]
        return _known(columns)


def series_of(lines: Sequence[dict[str, Any]], key: str) -> Series:
    """Returns the values of `key`, from the lines that have it with their frames and seconds."""
    return _known(numbers_in(lines, "frames", "seconds", key))


def _known(columns: np.ndarray) -> Series:
    frames, seconds, values = columns[:, np.isfinite(columns).all(axis=0)]
    return Series(frames, seconds / 3600, values)


def thinned(series: Series, most: int = POINTS) -> Series:
    """Returns at most `most` evenly spaced points, with the first and the last."""
    count = len(series.values)
    return series.at(np.linspace(0, count - 1, min(count, most)).round().astype(int))
