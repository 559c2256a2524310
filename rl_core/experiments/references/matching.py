"""Finds the reference runs that a user's run repeats, and judges whether it keeps up with them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rl_core.errors import InputError, suggestion
from rl_core.experiments.references.runs import ReferenceRun, recipe_values
from rl_core.settings.fields import format_value
from rl_core.settings.training import TrainingSettings

NO_REFERENCE = "none"
MOST_DIFFERENCES = 5
"""A run that differs from a reference in more settings is taken for another recipe."""

ON_COURSE, BEHIND, TOO_EARLY = "on course", "behind", "too early to tell"
RULE = (
    "A run is on course if it has made nine tenths of the rise that the slowest reference seed kept up from "
    "half as many frames on. While some seed has yet to rise, it is too early to tell."
)
_SHARE_OF_RISE, _LEAST_RISE = 0.9, 0.01


class Match(NamedTuple):
    """Holds the seeds of a reference, and the settings in which a user's run differs from them."""

    runs: Sequence[ReferenceRun]
    differences: list[str]

    @property
    def label(self) -> str:
        return " ".join([self.runs[0].flagfile, *self.runs[0].flags])


class Matcher:
    """Matches runs by their settings, since a run does not record which flagfile those came from."""

    def __init__(
        self,
        references: Sequence[Sequence[ReferenceRun]],
        defaults: Mapping[str, TrainingSettings],
        flagfile: str | None = None,
    ) -> None:
        """Takes each algorithm's `defaults`. With `flagfile` it uses that file's curves, however unlike."""
        self._is_guessing = flagfile is None
        name = flagfile and flagfile.removesuffix(".flags") + ".flags"
        self._references = [runs for runs in references if name in (None, runs[0].flagfile)]
        self._usual = {algorithm: recipe_values(settings) for algorithm, settings in defaults.items()}
        if name and flagfile != NO_REFERENCE and not self._references:
            known = sorted({runs[0].flagfile for runs in references})
            raise InputError(
                f"--reference={flagfile} must be auto, {NO_REFERENCE} or a packaged flagfile that has "
                f"curves: {', '.join(known)}.{suggestion(name, known)}"
            )

    def __call__(self, settings: Mapping[str, Any]) -> Match | None:
        """Returns the nearest reference of a run's algorithm and environment. `settings` names both."""
        matches = [
            Match(runs, self._differences(settings, runs[0]))
            for runs in self._references
            if (runs[0].algorithm, runs[0].env) == (settings["algorithm"], settings.get("env"))
        ]
        if self._is_guessing:
            matches = [match for match in matches if len(match.differences) <= MOST_DIFFERENCES]
        return min(matches, key=lambda match: len(match.differences)) if matches else None

    def _differences(self, settings: Mapping[str, Any], reference: ReferenceRun) -> list[str]:
        theirs = self._usual[reference.algorithm] | reference.recipe
        return [
            f"{name}={format_value(settings[name])} (reference: {format_value(value)})"
            for name, value in theirs.items()
            if settings.get(name, value) != value
        ]


def verdict(runs: Sequence[ReferenceRun], frames: float, score: float) -> str:
    """Judges a `score` after `frames`, which no reference run may end before, by `RULE`."""
    lowest = min(_lowest_between(run, frames / 2, frames) for run in runs)
    rise = lowest - max(run.returns[0] for run in runs)
    # Less would be the noise of an agent that has learnt nothing.
    if rise <= _LEAST_RISE * np.ptp(np.concatenate([run.returns for run in runs])):
        return TOO_EARLY
    return ON_COURSE if score >= lowest - (1 - _SHARE_OF_RISE) * rise else BEHIND


def _lowest_between(run: ReferenceRun, start: float, end: float) -> float:
    places = [start, *run.frames[(start < run.frames) & (run.frames < end)], end]
    return float(np.interp(places, run.frames, run.returns).min())
