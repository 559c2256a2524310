"""Writes one HTML page on a run, a sweep, a population or several folders, with PNG and CSV files beside it.

    python -m launchers.report --runs=runs/samplers --output_dir=reports/samplers
    python -m launchers.report --runs=runs/first --runs=runs/second --output_dir=reports/both
    python -m launchers.report --runs=runs/samplers --metric=evaluation --window=3 --threshold=475

Runs need not be finished, and are only read.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from impala_tf.pbt.settings import PbtSettings
from launchers.algorithms import DEFAULTS
from launchers.command import run_command
from launchers.command_line import parse_settings
from rl_core.errors import InputError
from rl_core.settings.fields import Checked, option
from rl_core.system.files import local_path

if TYPE_CHECKING:
    from rl_core.experiments.report.page import Section
    from rl_core.experiments.report.runs import RunData

LAUNCHER_DEFAULTS = DEFAULTS | {"pbt": PbtSettings()}

_MOST_LINEAGES = 10


@dataclass(frozen=True, kw_only=True)
class ReportSettings(Checked):
    """Holds the flags of `launchers.report`."""

    runs: tuple[str, ...] = option(
        (), "A folder to look for runs in. Repeat it, or separate several with commas.", repeated=True
    )
    output_dir: str | None = option(None, "Where the files go. Default: report/ in the first folder.")
    threshold: float | None = option(None, "Also list when each run first reached this score.")
    metric: str = option(
        "return",
        "What final scores and --threshold measure: return for training episodes, evaluation for those of "
        "--evaluate_every, or any key of metrics.jsonl.",
        keywords=("return", "evaluation"),
    )
    window: int | None = option(
        None,
        "A final score is the mean of this many last episodes, or evaluations or lines, as --metric has it. "
        "Default: those in the run's last tenth, and at least its --score_window episodes.",
        at_least=1,
    )
    smoothing: int | None = option(
        None,
        "The metric's curve, and --threshold, take the mean of this many in a row. Default: the run's "
        "--score_window for return, and otherwise 1.",
        at_least=1,
    )
    reference: str | None = option(
        None,
        "The packaged flagfile whose curves are drawn behind the runs, or none. Default: the one whose "
        "settings are nearest to a run's.",
        keywords=("none",),
    )


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    request = parse_settings(arguments, ReportSettings(), __doc__)
    if not (roots := [folder for text in request.runs for folder in _folders(text)]):
        raise InputError("--runs is missing. Pass a --run_dir, a --sweep_dir, or a folder of them.")
    output = local_path(request.output_dir, "output_dir") if request.output_dir else roots[0] / "report"

    from rl_core.experiments.references.matching import Matcher
    from rl_core.experiments.references.runs import read_references
    from rl_core.experiments.report.scoring import Scoring
    from rl_core.experiments.report.sections import write_report

    scoring = Scoring(request.metric, request.window, request.smoothing)
    matcher = Matcher(read_references(), LAUNCHER_DEFAULTS, request.reference)
    page, summary = write_report(
        roots, output, request.threshold, _lineages, [*LAUNCHER_DEFAULTS.values()], scoring, matcher
    )
    print("\n".join([*summary, f"Wrote {page}"]))


def _folders(text: str) -> list[Path]:
    """Splits `text` at commas, unless it names an existing path: a sweep's folders contain commas."""
    unsplit = local_path(text, "runs")
    return [unsplit] if unsplit.exists() else [local_path(part, "runs") for part in text.split(",") if part]


def _lineages(runs: Sequence["RunData"]) -> Iterator["Section"]:
    from impala_tf.pbt.lineage import draw_lineage
    from rl_core.experiments.report.page import Section
    from rl_core.storage.population import read_population

    populations = [run for run in runs if run.settings["algorithm"] == "pbt"]
    for number, run in enumerate(populations[:_MOST_LINEAGES], start=1):
        section = Section(f"Lineage of {run.name}")
        try:
            if (population := read_population(run.folder)).rounds:
                section.figures["lineage" + (f"_{number}" if number > 1 else "")] = draw_lineage(population)
            else:
                section.notes.append("It has not finished a round yet.")
        except InputError as error:
            section.notes.append(str(error))
        yield section


if __name__ == "__main__":
    run_command(main, has_work_to_save=False)
