"""What a report holds, in order."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from rl_core.errors import InputError, suggestion
from rl_core.experiments import sweep_folder
from rl_core.experiments.report.ages import age_section
from rl_core.experiments.report.changes import PART_WAY, explain_changes, with_changes_as_setting
from rl_core.experiments.report.curves import Backdrop, curve_section
from rl_core.experiments.report.groups import Group, differing_settings, group_runs
from rl_core.experiments.report.page import Section, Table, write_page
from rl_core.experiments.report.reference import Comparison, FindReference
from rl_core.experiments.report.runs import RunData, load_runs
from rl_core.experiments.report.sampler_study import study_sections
from rl_core.experiments.report.scores import human_section, score_section
from rl_core.experiments.report.scoring import DEFAULT_SCORING, EVALUATION, RETURN, Scoring
from rl_core.experiments.report.throughput import throughput_section
from rl_core.settings.fields import Scope, format_value, scopes
from rl_core.settings.training import TrainingSettings
from rl_core.storage.log_reading import is_number


def write_report(
    roots: Sequence[Path],
    output: Path,
    threshold: float | None = None,
    more_sections: Callable[[Sequence[RunData]], Iterable[Section]] = lambda runs: (),
    defaults: Sequence[TrainingSettings] = (TrainingSettings(),),
    scoring: Scoring = DEFAULT_SCORING,
    find_reference: FindReference = lambda settings: None,
) -> tuple[Path, list[str]]:
    """Writes the report, and returns its page and summary. `defaults` say which flags group runs."""
    runs, problems = load_runs(roots, scoring)
    _require_logged(scoring.metric, runs)
    scope_of = scopes(*defaults)
    runs = with_changes_as_setting(runs, scope_of)
    groups = group_runs(runs, scope_of)
    overview = _overview(roots, runs, groups, scope_of, problems)
    comparison = Comparison(groups, find_reference)
    overview.notes += comparison.summary()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A name may have a letter that the font lacks.
        sections = [
            overview,
            *_curve_sections(groups, scoring, comparison.draw_behind),
            comparison.section(),
            score_section(groups, threshold, scoring),
            human_section(groups, scoring),
            curve_section("Rooms visited", "Distinct rooms since the start of the run.", groups, "rooms"),
            *study_sections(groups),
            age_section(groups),
            throughput_section(groups),
            *more_sections(runs),
        ]
        return write_page([section for section in sections if section], output), overview.notes


def _require_logged(metric: str, runs: Sequence[RunData]) -> None:
    """Refuses a metric that no run has. Returns are exempt, since a young run has yet to end an episode."""
    if metric == RETURN or any(run.final for run in runs):
        return
    if metric == EVALUATION:
        raise InputError(
            f"--metric={EVALUATION} needs evaluations.jsonl, and no run has a line there. Train with "
            "--evaluate_every, or leave out --metric."
        )
    logged = {key for run in runs for line in run.metrics for key in line if is_number(line[key])}
    raise InputError(
        f"No run has logged --metric={metric}. Choose {RETURN}, {EVALUATION} or a key of metrics.jsonl."
        + suggestion(metric, [RETURN, EVALUATION, *sorted(logged)])
    )


def _curve_sections(
    groups: Sequence[Group], scoring: Scoring, references: Backdrop
) -> Iterator[Section | None]:
    """Yields the curves of training, of evaluation, and of any other metric that runs are scored by."""
    metric, _, smoothing = scoring
    count = f"{smoothing:,}" if smoothing and metric == RETURN else "--score_window"
    note = f"The mean return of a run's last {count} training episodes."
    if any(run.tasks for group in groups for run in group.runs):
        note += " A run of several tasks shows the mean over tasks that it logged, whatever --smoothing is."
    yield curve_section("Learning curves", note, groups, RETURN, backdrop=references)
    smoothed = f" Each point is the mean of {smoothing:,} in a row." if smoothing else ""
    note = "The mean return of each evaluation during training." + (smoothed if metric == EVALUATION else "")
    yield curve_section("Evaluation curves", note, groups, EVALUATION)
    if not scoring.is_return:
        # A user's key may be no name for a file.
        yield curve_section(f"Curves of {metric}", f"The logged values.{smoothed}", groups, metric, "metric")


def _overview(
    roots: Sequence[Path],
    runs: Sequence[RunData],
    groups: Sequence[Group],
    scope_of: Mapping[str, Scope],
    problems: list[str],
) -> Section:
    told_apart = f", by {', '.join(groups[0].factors)}" if len(groups) > 1 else ""
    finished = sum(run.is_finished for run in runs)
    algorithms = ", ".join(sorted({str(run.settings["algorithm"]) for run in runs}))
    notes = [
        f"Runs: {len(runs)}, of which finished: {finished}. Groups: {len(groups)}{told_apart}. "
        f"Algorithms: {algorithms}."
    ]
    if waiting := sum(len(sweep_folder.unstarted_runs(root)) for root in roots):
        notes.append(f"Runs of the sweep that have not started: {waiting}.")
    if idle := sum(run.score is None for run in runs):
        metric = runs[0].scoring.metric
        lack = "have ended no episode yet" if metric == RETURN else f"have logged no {metric}"
        notes.append(f"Runs that {lack}, and so have no score: {idle}.")
    if stopped := sum(run.reached_goal for run in runs):
        notes.append(
            f"Runs that --stop_at_return ended: {stopped}. They count as finished, and against frames their "
            "curves stay at their last value. --threshold compares them better than a final score does."
        )
    if any(run.settings["algorithm"] == "pbt" for run in runs):
        notes.append(
            "A population counts as one run, since its members copy each other. Its median member is shown."
        )
    on_changes, tables = explain_changes(runs, scope_of)
    notes += [*on_changes, *(f"Left out: {problem}" for problem in problems)]

    tables.insert(0, _runs_table(groups))
    if differing := differing_settings(runs, scope_of):
        if unnamed := [name for name in differing if name not in (*groups[0].factors, PART_WAY)]:
            notes.append(f"These settings differ along with the groups: {', '.join(unnamed)}.")
        values = [[g.label, *(_as_cell(g.runs[0].settings.get(name)) for name in differing)] for g in groups]
        tables.append(Table("settings", ["group", *differing], values, "All settings that differ", "folded"))
    return Section("Runs", notes, tables=tables)


def _runs_table(groups: Sequence[Group]) -> Table:
    header = ["run", "group", "seed", "finished", "frames", "hours", "score", "rooms", "hardware"]
    header += ["algorithm", "episodes in score", "standard error"]
    rows = [
        (
            *(run.name, group.label, run.settings.get("seed"), "yes" if run.is_finished else "no"),
            *(run.last["frames"], run.last["seconds"] / 3600, run.score, run.last.get("rooms"), run.hardware),
            run.settings["algorithm"],
            *((run.final.episodes, run.final.error) if run.final else (None, None)),
        )
        for group in groups
        for run in group.runs
    ]
    return Table(
        "runs", header, rows, "Every run", "open" if len(rows) == 1 else "folded", time_column="hours"
    )


def _as_cell(value: object) -> object:
    return value if value is None or type(value) in (int, float) else format_value(value)
