"""What a report holds, in order."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from rl_core.experiments import sweep_folder
from rl_core.experiments.report.ages import age_section
from rl_core.experiments.report.curves import curve_section
from rl_core.experiments.report.groups import Group, differing_settings, group_runs
from rl_core.experiments.report.page import Section, Table, write_page
from rl_core.experiments.report.runs import RunData, load_runs
from rl_core.experiments.report.sampler_study import study_sections
from rl_core.experiments.report.scores import human_section, score_section
from rl_core.experiments.report.throughput import throughput_section
from rl_core.settings.fields import format_value, scopes
from rl_core.settings.training import TrainingSettings


def write_report(
    roots: Sequence[Path],
    output: Path,
    threshold: float | None = None,
    more_sections: Callable[[Sequence[RunData]], Iterable[Section]] = lambda runs: (),
    defaults: Sequence[TrainingSettings] = (TrainingSettings(),),
) -> tuple[Path, list[str]]:
    """Writes the report, and returns its page and summary. `defaults` say which flags group runs."""
    runs, problems = load_runs(roots)
    scope_of = scopes(*defaults)
    groups = group_runs(runs, scope_of)
    overview = _overview(roots, runs, groups, differing_settings(runs, scope_of), problems)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A name may have a letter that the font lacks.
        sections = [
            overview,
            curve_section(
                "Learning curves", "The mean return of recent training episodes.", groups, "return"
            ),
            score_section(groups, threshold),
            human_section(groups),
            curve_section("Rooms visited", "Distinct rooms since the start of the run.", groups, "rooms"),
            *study_sections(groups),
            age_section(groups),
            throughput_section(groups),
            *more_sections(runs),
        ]
        return write_page([section for section in sections if section], output), overview.notes


def _overview(
    roots: Sequence[Path],
    runs: Sequence[RunData],
    groups: Sequence[Group],
    differing: list[str],
    problems: list[str],
) -> Section:
    told_apart = f", by {', '.join(groups[0].factors)}" if len(groups) > 1 else ""
    finished = sum(run.is_finished for run in runs)
    notes = [f"Runs: {len(runs)}, of which finished: {finished}. Groups: {len(groups)}{told_apart}."]
    if waiting := sum(len(sweep_folder.unstarted_runs(root)) for root in roots):
        notes.append(f"Runs of the sweep that have not started: {waiting}.")
    if idle := sum(run.score is None for run in runs):
        notes.append(f"Runs that have ended no episode yet, and so have no score: {idle}.")
    if any(run.settings["algorithm"] == "pbt" for run in runs):
        notes.append(
            "A population counts as one run, since its members copy each other. Its median member is shown."
        )
    notes += [f"Left out: {problem}" for problem in problems]

    header = ["run", "group", "seed", "finished", "frames", "hours", "score", "rooms", "hardware"]
    rows = [
        (
            *(run.name, group.label, run.settings.get("seed"), "yes" if run.is_finished else "no"),
            *(run.last["frames"], run.last["seconds"] / 3600, run.score, run.last.get("rooms"), run.hardware),
        )
        for group in groups
        for run in group.runs
    ]
    tables = [Table("runs", header, rows, "Every run", "open" if len(runs) == 1 else "folded")]
    if differing:
        if unnamed := [name for name in differing if name not in groups[0].factors]:
            notes.append(f"These settings differ along with the groups: {', '.join(unnamed)}.")
        values = [[g.label, *(_as_cell(g.runs[0].settings.get(name)) for name in differing)] for g in groups]
        tables.append(Table("settings", ["group", *differing], values, "All settings that differ", "folded"))
    return Section("Runs", notes, tables=tables)


def _as_cell(value: object) -> object:
    return value if value is None or type(value) in (int, float) else format_value(value)
