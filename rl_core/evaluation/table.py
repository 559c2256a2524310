"""An evaluation's result, as it is printed."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rl_core.environments.atari.scores import human_normalised_summary
from rl_core.evaluation.scores import CONFIDENCE
from rl_core.settings.fields import format_value
from rl_core.system.console import format_score

_SUMMARIES: dict[str, Callable] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "min": min,
    "max": max,
}
_PUBLISHED = {
    "impala_deep": "IMPALA paper, deep",
    "impala_shallow": "IMPALA paper, shallow",
    "human": "Human",
    "random": "Random play",
}


def result_lines(result: Mapping[str, Any]) -> Iterator[str]:
    """Yields the lines of the table that `launchers.evaluate` prints."""
    protocol = dict(result["protocol"])
    yield (
        f"{protocol.pop('env')}: {len(result['returns'])} episodes, "
        f"{'greedy' if result['greedy'] else 'sampled'} actions, seed {result['seed']}"
    )
    yield f"Policy: {result['policy']} ({result['frames']:,} frames)"
    yield "Protocol: " + ", ".join(f"{name}={format_value(value)}" for name, value in protocol.items())
    yield ""
    yield from _task_rows(result) if "tasks" in result else _one_task(result)


def _task_rows(result: Mapping[str, Any]) -> Iterator[str]:
    tasks, is_atari = result["tasks"], "human_normalised_median" in result
    width = 2 + max(map(len, [*tasks, "mean capped"]))
    compared = f"{'human-normalised':>18}{'IMPALA paper, multi-task':>26}" if is_atari else ""
    yield f"{'':<{width}}{'mean return':>12}{f'± {CONFIDENCE:.0%}':>10}{compared}"
    for task, own in tasks.items():
        mean, interval = own["mean_return"], own["confidence_interval"]
        margin = format_score(interval[1] - mean) if interval else ""
        row = f"{task:<{width}}{format_score(mean):>12}{margin:>10}"
        if is_atari:
            paper = own["published"]["impala_multitask"]["human_normalised"]
            row += f"{_percent(own['human_normalised']):>18}{_percent(paper):>26}"
        yield row
    if any(_scored_alike(own["returns"]) for own in tasks.values()):
        yield "A margin of 0 says that a task's episodes all scored alike, not that its mean is certain."
    yield ""
    if not is_atari:
        yield f"{'mean':<{width}}{format_score(result['mean_return']):>12}"
        return
    papers = {task: own["published"]["impala_multitask"]["return"] for task, own in tasks.items()}
    for name, paper in human_normalised_summary(papers).items():
        ours = result[f"human_normalised_{name}"]
        yield f"{name.replace('_', ' '):<{width}}{_percent(ours):>40}{_percent(paper):>26}"


def _one_task(result: Mapping[str, Any]) -> Iterator[str]:
    yield " " * 6 + "".join(f"{name:>12}" for name in _SUMMARIES)
    for label in ("return", "length"):
        values = result[f"{label}s"]
        yield label + "".join(f"{format_score(summary(values)):>12}" for summary in _SUMMARIES.values())
    if _scored_alike(result["returns"]):
        yield f"\nNo {CONFIDENCE:.0%} confidence interval: all episodes scored alike, though more might not."
    elif interval := result["confidence_interval"]:
        low, high = map(format_score, interval)
        yield f"\n{CONFIDENCE:.0%} confidence interval of the mean return: {low} to {high}"
    if cut_short := result.get("endings", []).count("truncated"):
        yield f"{cut_short} of the {len(result['returns'])} episodes were truncated, as by a time limit."
    if "mean_true_return" in result:
        yield f"Mean return as RecordEpisodeStatistics counts it: {format_score(result['mean_true_return'])}"
    if "published" in result:
        yield f"\n{'return':>34}{'human-normalised':>18}"
        yield _score_row("This policy", result["mean_return"], result["human_normalised"])
        for name, label in _PUBLISHED.items():
            yield _score_row(label, *result["published"][name].values())
        yield "The paper's agents had 200M frames, no sticky actions and a cap of 108,000 frames."


def _score_row(label: str, score: float, normalised: float) -> str:
    return f"{label:<22}{format_score(score):>12}{_percent(normalised):>18}"


def _scored_alike(returns: Sequence[float]) -> bool:
    """Returns whether there are several returns and all are equal, so that their interval has no width."""
    return len(returns) > 1 and min(returns) == max(returns)


def _percent(share: float) -> str:
    return f"{format_score(100 * share, decimals=1)}%"
