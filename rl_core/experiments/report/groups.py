"""Groups runs by the settings that differ, and names each group by the few that tell it apart."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rl_core.experiments.report.changes import PART_WAY
from rl_core.experiments.report.runs import RunData
from rl_core.settings.fields import Scope, format_value


@dataclass(frozen=True)
class Group:
    """Holds runs that share their settings, such as the seeds of one configuration."""

    factors: dict[str, Any]
    """The settings that name it."""
    runs: list[RunData]

    @property
    def env(self) -> str:
        return str(self.runs[0].settings.get("env"))

    @property
    def label(self) -> str:
        return describe(self.factors) or f"{self.runs[0].settings['algorithm']} on {self.env}"

    @property
    def scored(self) -> list[RunData]:
        """Its finished runs, or all that have a score if none has finished."""
        scored = [run for run in self.runs if run.score is not None]
        return [run for run in scored if run.is_finished] or scored

    def without(self, *names: str) -> str:
        """Returns the group's label without the settings in `names`."""
        return describe({name: value for name, value in self.factors.items() if name not in names})


def describe(factors: dict[str, Any]) -> str:
    """Formats settings as comma-separated name=value pairs."""
    return ", ".join(f"{name}={format_value(value)}" for name, value in factors.items())


def has_spread(runs: Iterable[RunData]) -> bool:
    """Returns whether the runs have more than one seed."""
    return len({run.settings.get("seed") for run in runs}) > 1


def differing_settings(runs: Sequence[RunData], scopes: Mapping[str, Scope]) -> list[str]:
    """Lists the settings that tell runs apart. The machine's count only if a seed would appear twice."""
    values = collections.defaultdict(set)
    for run in runs:
        for name, value in run.settings.items():
            values[name].add(repr(float(value) if type(value) is int else value))
    names = [name for name, seen in values.items() if len(seen) > 1 and scopes.get(name, Scope()).groups_runs]
    chosen = [name for name in names if not scopes.get(name, Scope()).follows_machine]
    return chosen if len(_partition(runs, [*chosen, "seed"])) == len(runs) else names


def group_runs(runs: Sequence[RunData], scopes: Mapping[str, Scope]) -> list[Group]:
    """Groups runs by the settings that differ, and returns the groups sorted by their values."""

    def precedence(name: str) -> tuple[bool, bool, bool, bool]:
        is_in_a_path = any(f"{name}=" in run.name for run in runs)
        return name != "algorithm", name != "env", name == PART_WAY, not is_in_a_path

    factors: list[str] = []
    for name in sorted(differing_settings(runs, scopes), key=precedence):
        if len(_partition(runs, [*factors, name])) > len(_partition(runs, factors)):
            factors.append(name)
    parts = _partition(runs, factors)
    in_order = sorted(parts, key=lambda values: [sort_key(value) for value in values])
    return [Group(dict(zip(factors, values, strict=True)), parts[values]) for values in in_order]


def sort_key(value: Any) -> tuple[bool, float, str]:
    """Returns a key that sorts numbers first, by value, and the rest as text."""
    is_number = isinstance(value, int | float)
    return not is_number, value if is_number else 0, str(value)


def _partition(runs: Sequence[RunData], names: Sequence[str]) -> dict[tuple[Any, ...], list[RunData]]:
    parts = collections.defaultdict(list)
    for run in runs:
        parts[tuple(run.settings.get(name) for name in names)].append(run)
    return parts
