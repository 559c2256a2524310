"""Prints docs/flags.md, from the settings that define the flags. `make docs` writes it."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from impala_tf.pbt.settings import PbtSettings
from launchers.algorithms import DEFAULTS
from launchers.benchmark import BenchmarkSettings
from launchers.evaluate import EvaluationSettings
from launchers.export import ExportSettings
from launchers.report import ReportSettings
from launchers.study import SweepSettings
from rl_core.settings.fields import Option, format_value, options
from rl_core.settings.training import TrainingSettings

_INTRODUCTION = """# Flags

<!-- Written by `make docs` from the settings. Change those, not this file. -->

These are the defaults before any flagfile. `auto` leaves the value to start-up, and `--noNAME` turns a
switch off. A resumed run must keep the flags marked *Fixed*. `launchers.train` takes `--algorithm` and
that algorithm's flags.
"""


def reference() -> str:
    """Returns the text of docs/flags.md."""
    shared = {setting.name for setting in options(TrainingSettings())}
    lines = [_INTRODUCTION, "## All trainers", ""]
    for group, members in itertools.groupby(options(TrainingSettings()), key=lambda setting: setting.group):
        lines += [f"### {group}", "", *_table(DEFAULTS, [setting.name for setting in members]), ""]
    commands = {
        "evaluate": EvaluationSettings(),
        "export": ExportSettings(),
        "sweep": SweepSettings(),
        "report": ReportSettings(),
        "benchmark": BenchmarkSettings(),
    }
    for command, defaults in (DEFAULTS | commands).items():
        names = [s.name for s in options(defaults) if command in commands or s.name not in shared]
        lines += [f"## launchers.{command}", "", *_table({"Default": defaults}, names), ""]
    impalas = {setting.name for setting in options(DEFAULTS["impala"])}
    names = [setting.name for setting in options(PbtSettings()) if setting.name not in impalas]
    lines += [
        "## launchers.pbt",
        "",
        "It takes IMPALA's flags too.",
        "",
        *_table({"Default": PbtSettings()}, names),
        "",
    ]
    return "\n".join(lines)


def _table(columns: Mapping[str, Any], names: list[str]) -> Iterator[str]:
    yield f"| Flag | {' | '.join(columns)} | Meaning |"
    yield "|---" * (len(columns) + 2) + "|"
    by_column = {title: {s.name: s for s in options(defaults)} for title, defaults in columns.items()}
    for name in names:
        values = [_default(settings[name]) for settings in by_column.values()]
        first, *_ = meanings = [_meaning(settings[name]) for settings in by_column.values()]
        exceptions = [f"<br>In {t}: {m}" for t, m in zip(columns, meanings, strict=True) if m != first]
        yield f"| `--{name}` | {' | '.join(values)} | {first}{''.join(exceptions)} |"


def _default(setting: Option) -> str:
    return "None" if setting.repeated else f"`{format_value(setting.value)}`"


def _meaning(setting: Option) -> str:
    choices = f" One of {', '.join(f'`{choice}`' for choice in setting.choices)}." if setting.choices else ""
    return f"{setting.help}{choices}{' *Fixed*.' if setting.scope.fixed else ''}"


if __name__ == "__main__":
    print(reference(), end="")
