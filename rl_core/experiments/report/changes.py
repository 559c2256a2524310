"""Tells apart runs that end with the same settings, but trained with others on the way."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rl_core.experiments.report.page import Table
from rl_core.experiments.report.runs import RunData
from rl_core.settings.fields import Scope, format_value
from rl_core.storage.population import PBT

PART_WAY, UNCHANGED = "part-way", "unchanged"
"""The made-up setting that holds a run's changes, and its value without any. No flag has such a name."""

# Seeds that are stopped together, or at one budget, are some updates apart.
_SAME_MOMENT = 0.05


class Change(NamedTuple):
    """Records that a setting took another value after some frames of training."""

    frames: int
    name: str
    before: Any
    after: Any


def with_changes_as_setting(runs: Sequence[RunData], scopes: Mapping[str, Scope]) -> list[RunData]:
    """Gives each run the setting `PART_WAY`, which is equal for runs that were changed alike."""
    changes = [learning_changes(run, scopes) for run in runs]
    values = [UNCHANGED] * len(runs)
    kinds: dict[tuple[Any, ...], list[list[Change]]] = collections.defaultdict(list)
    for index in sorted(range(len(runs)), key=lambda index: [change.frames for change in changes[index]]):
        if own := changes[index]:
            earlier = kinds[tuple(change[1:] for change in own)]
            margin = _SAME_MOMENT * runs[index].last["frames"]
            if (alike := next((other for other in earlier if _are_near(own, other, margin)), None)) is None:
                earlier.append(own)
            values[index] = "; ".join(map(_describe, alike or own))
    return [
        dataclasses.replace(run, settings=run.settings | {PART_WAY: value})
        for run, value in zip(runs, values, strict=True)
    ]


def learning_changes(run: RunData, scopes: Mapping[str, Scope]) -> list[Change]:
    """Lists the changes of settings that bear on what the run learnt, from first to last."""
    changes, settings = [], dict(run.settings)
    for resume in reversed(run.changes):
        after, settings = settings, settings | resume["before"]
        for name in sorted(resume["before"], reverse=True):
            if resume["frames"] > 0 and _affects_learning(name, settings, scopes.get(name, Scope())):
                # A finished run overshoots its budget by up to a batch.
                frames = min(resume["frames"], settings.get("total_frames", resume["frames"]))
                changes.append(Change(frames, name, settings[name], after.get(name)))
    return changes[::-1]


def explain_changes(runs: Sequence[RunData], scopes: Mapping[str, Scope]) -> tuple[list[str], list[Table]]:
    """Returns the page's note and table on the runs that were changed part-way, if any were."""
    changed = [(run, changes) for run in runs if (changes := learning_changes(run, scopes))]
    if not changed:
        return [], []
    names = sorted({change.name for _, changes in changed for change in changes})
    note = (
        f"Runs whose settings changed part-way: {len(changed)}, in {', '.join(names)}. They did not train "
        "with their final settings throughout, so they are averaged only with runs that were changed alike."
    )
    if "total_frames" in names:
        note += " The budget counts because an annealed learning rate or a decaying entropy cost follows it."
    rows = [
        (run.name, change.frames, change.name, format_value(change.before), format_value(change.after))
        for run, changes in changed
        for change in changes
    ]
    header = ["run", "frames", "setting", "before", "after"]
    return [note], [Table("changes", header, rows, "Settings that changed part-way", "folded")]


def _affects_learning(name: str, earlier: Mapping[str, Any], scope: Scope) -> bool:
    """Returns whether it matters that a run began with another value of `name`, in the `earlier` settings."""
    if name == "total_frames":
        decays = earlier.get("entropy_decay", 1) != 1 and earlier.get("entropy_cost") != 0
        return earlier["algorithm"] != PBT and (earlier.get("anneal_learning_rate", True) or decays)
    return scope.groups_runs and not (scope.follows_machine or scope.adjustable or scope.only_logged)


def _are_near(changes: Sequence[Change], others: Sequence[Change], margin: float) -> bool:
    return all(abs(a.frames - b.frames) <= margin for a, b in zip(changes, others, strict=True))


def _describe(change: Change) -> str:
    return f"{change.name} was {format_value(change.before)} until {change.frames}"
