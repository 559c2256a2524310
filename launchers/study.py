"""Turns a sweep's flags into the settings of each of its runs."""

import functools
import hashlib
import itertools
import math
import re
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from launchers.algorithms import DEFAULTS, defaults_of
from launchers.command_line import assign, assign_over, read_flags
from rl_core.errors import InputError, suggestion
from rl_core.experiments.sweep_folder import StoredSweep
from rl_core.settings.assignments import Assignment, FlagReader, blaming, flag_name
from rl_core.settings.fields import Checked, flat_values, format_value, option, options, override, scopes
from rl_core.settings.flagfiles import find_flagfile
from rl_core.settings.placement import PlacementSettings
from rl_core.settings.training import TrainingSettings
from rl_core.storage.resuming import resumed_settings
from rl_core.system.files import local_path
from rl_core.system.machine import allotted_memory

MAX_RUNS = 10_000

_LONGEST_NAME = 120


@dataclass(frozen=True, kw_only=True)
class SweepSettings(Checked):
    """Holds the sweep's own flags."""

    algorithm: str = option(
        "impala",
        f"Whose flags and flagfiles are meant: {', '.join(DEFAULTS)}, or module:NAME, which must come "
        "before that algorithm's own flags.",
        keywords=tuple(DEFAULTS),
    )
    base: str | None = option(None, "The algorithm's flagfile that every run starts from.")
    vary: tuple[str, ...] = option(
        (),
        "NAME=A,B: a flag, or base, and the values to try. Repeat it for a grid. Separate values that "
        "hold commas with semicolons.",
        repeated=True,
    )
    part: tuple[str, ...] = option(
        (),
        "'NAME=A,B NAME=C seeds=N': one block of a study that is no full grid. Repeat it for each block. "
        "--vary multiplies them all.",
        repeated=True,
    )
    seeds: int = option(1, "Runs of each combination, with seeds from --seed up.", at_least=1)
    sweep_dir: str | None = option(
        None, "The sweep's folder. The same command again resumes it. Default: a new folder under runs/."
    )
    workers: int | None = option(None, "Runs that train at once. Default: follows the CPUs.", at_least=1)
    dry_run: bool = option(False, "Check and list the runs, and train none.")


class Study(NamedTuple):
    """Holds a parsed sweep: its own flags, its placement, and the settings of each run."""

    request: SweepSettings
    placement: PlacementSettings
    runs: dict[str, TrainingSettings]
    """By folder. All combinations get their first seed before any gets its second."""


def read_study(arguments: Sequence[str]) -> Study:
    """Parses a sweep's command line, and expands it into runs."""
    given = list(_read_with_algorithm(arguments))
    own = flat_values(SweepSettings())
    request = assign(SweepSettings(), [flag for flag in given if flag.name in own])
    placement = assign(PlacementSettings(), [flag for flag in given if flag.name in ("cluster", "address")])
    for flag in given:
        if flag.name not in (*own, "cluster", "address"):
            with blaming(flag.origin):
                _require_per_run(flag.name, request.algorithm)

    stored = StoredSweep(local_path(request.sweep_dir, "sweep_dir") if request.sweep_dir else None)
    say = functools.cache(print)
    runs: dict[TrainingSettings, tuple[int, str]] = {}
    for combination in _combinations(given, request.algorithm):
        shown = " ".join(f"{flag.name}={flag.text}" for flag in combination)
        with blaming(shown and f"{shown}: "):
            for index, name, settings in _runs_of(combination, given, request, stored, say):
                runs.setdefault(settings, (index, name))
        _require_few(len(runs))
    in_order = sorted(runs.items(), key=lambda run: run[1][0])
    return Study(request, placement, {name: settings for settings, (_, name) in in_order})


def _read_with_algorithm(arguments: Sequence[str]) -> Iterator[Assignment]:
    """Reads the flags, with those of a user's algorithm from the place where it is named."""
    reader = FlagReader(
        [s for group in (SweepSettings(), *DEFAULTS.values()) for s in options(group)], ["sweep"]
    )
    for flag in reader.read(arguments):
        if flag.name == "algorithm":
            with blaming(flag.origin):
                reader.accept(list(options(defaults_of(assign(SweepSettings(), [flag]).algorithm))))
        yield flag


def _combinations(given: Sequence[Assignment], algorithm: str) -> Iterator[tuple[Assignment, ...]]:
    parts: list[list[list[Assignment]]] = []
    shared_axes = []
    for place, flag in enumerate(given):
        if flag.name == "part":
            parts.append([_choices(text, given[place:], algorithm) for text in flag.text.split()])
        elif flag.name == "vary":
            shared_axes.append(_choices(flag.text, given[place:], algorithm))
    for axes in [part + shared_axes for part in parts or [[]]]:
        names = [axis[0].name for axis in axes]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{twice[0]} is varied twice. List all its values in one place.")
        _require_few(math.prod(map(len, axes)))
        yield from itertools.product(*axes)


def _choices(text: str, from_here: Sequence[Assignment], algorithm: str) -> list[Assignment]:
    """Returns an assignment for each value of one varied flag.

    As anywhere, a later flag overrides: --env=pong after a study narrows it to that game.
    """
    flag = from_here[0]
    with blaming(flag.origin):
        name, values = _axis(text, algorithm)
    later = [other for other in from_here if other.name == name]
    return later[-1:] or [flag._replace(name=name, text=value) for value in values]


def _axis(text: str, algorithm: str) -> tuple[str, list[str]]:
    name, _, listed = text.partition("=")
    name = flag_name(name.strip().lstrip("-"))
    values = [value.strip() for value in listed.removesuffix(";").split(";" if ";" in listed else ",")]
    if not (name and all(values)):
        raise InputError(f"{text!r} must be a flag's name and its values, as in --vary=discount=0.9,0.99.")
    if name not in ("base", "seeds"):
        _require_per_run(name, algorithm)
    kind = next((setting.type for setting in options(defaults_of(algorithm)) if setting.name == name), str)
    if kind in (int, float) and re.search(r",0\d", listed):
        raise InputError(f"{text} is ambiguous. Commas separate the values, so write decimals with a point.")
    if kind is tuple and len(values) > 1 and ";" not in listed:
        raise InputError(f"{text} is ambiguous. Put semicolons between lists, as in '{name}=64,64;128,128'.")
    return name, values


def _runs_of(
    combination: Sequence[Assignment],
    given: Sequence[Assignment],
    request: SweepSettings,
    stored: StoredSweep,
    say: Callable[[str], None],
) -> Iterator[tuple[int, str, TrainingSettings]]:
    """Yields the seed index, folder and settings of each run of one combination."""
    request = assign(request, [flag for flag in combination if flag.name in ("base", "seeds")])
    defaults, flags = defaults_of(request.algorithm), [*given, *combination]
    if request.base:
        parents = [flag.parents for flag in flags if flag.name == "base"][-1]
        path = find_flagfile(request.base, [defaults.presets], parents)
        flags[:0] = read_flags([f"--flagfile={path}"], [defaults], [defaults.presets])
    # Each run is self-contained, in its own folder, so a base's --run_dir or --role is set aside.
    per_run = {name for name, scope in scopes(defaults).items() if not scope.set_by_sweep}
    flags = [flag for flag in flags if flag.setting in per_run]
    settings = assign_over(defaults, flags)
    _require_few(request.seeds)
    values = flat_values(settings) | {"base": request.base}
    folder = _folder_name(
        {f.name: values.get(f.name, f.text) for f in combination if f.name not in ("seed", "seeds")}
    )
    if kept := stored.values_for(folder):
        # A long folder name is cut short, so it may not list all that is varied.
        varied = {flag.setting for flag in combination if flag.name == flag.setting} | {"seed"}
        resumed = resumed_settings(
            defaults, flat_values(settings) | {n: kept[n] for n in kept.keys() - varied}
        )
        settings = assign_over(defaults, flags, resumed, say)
    settings.require_within(allotted_memory())
    for index in range(request.seeds):
        seed = settings.run.seed + index
        yield index, f"{folder}/seed-{seed}", override(settings, seed=seed)


def _folder_name(values: dict[str, object]) -> str:
    pairs = [f"{name}={urllib.parse.quote(format_value(v), safe='')}" for name, v in sorted(values.items())]
    name = ",".join(pairs) or "base"
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:_LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _require_per_run(name: str, algorithm: str) -> None:
    known = scopes(defaults_of(algorithm))
    name = "env_kwargs" if name.startswith("env_kwargs.") else name
    if name not in known:
        raise InputError(
            f"--algorithm={algorithm} has no flag --{name}.{suggestion(name, known, prefix='--')}"
        )
    if known[name].set_by_sweep:
        raise InputError(f"The sweep decides each run's --{name}. Leave it out, and see --sweep_dir.")


def _require_few(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(f"A sweep may have {MAX_RUNS:,} runs at most. Vary less, or split it.")
