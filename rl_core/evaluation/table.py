"""An evaluation's result, as it is printed."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rl_core.environments.atari.scores import human_normalised_summary
from rl_core.evaluation.scores import CONFIDENCE
from rl_core.settings.fields import format_value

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
        row = f"{task:<{width}}{mean:>12.2f}{f'{interval[1] - mean:.2f}' if interval else '':>10}"
        if is_atari:
            paper = own["published"]["impala_multitask"]["human_normalised"]
            row += f"{own['human_normalised']:>18.1%}{paper:>26.1%}"
        yield row
    yield ""
    if not is_atari:
        yield f"{'mean':<{width}}{result['mean_return']:>12.2f}"
        return
    papers = {task: own["published"]["impala_multitask"]["return"] for task, own in tasks.items()}
    for name, paper in human_normalised_summary(papers).items():
        yield f"{name.replace('_', ' '):<{width}}{result[f'human_normalised_{name}']:>40.1%}{paper:>26.1%}"


def _one_task(result: Mapping[str, Any]) -> Iterator[str]:
    yield " " * 6 + "".join(f"{name:>12}" for name in _SUMMARIES)
    for label in ("return", "length"):
        yield label + "".join(f"{summary(result[f'{label}s']):>12.2f}" for summary in _SUMMARIES.values())
    if interval := result["confidence_interval"]:
        low, high = interval
        yield f"\n{CONFIDENCE:.0%} confidence interval of the mean return: {low:.2f} to {high:.2f}"
    if "published" in result:
        yield f"\n{'return':>34}{'human-normalised':>18}"
        yield _score_row("This policy", result["mean_return"], result["human_normalised"])
        for name, label in _PUBLISHED.items():
            yield _score_row(label, *result["published"][name].values())
        yield "The paper's agents had 200M frames, no sticky actions and a cap of 108,000 frames."


def _score_row(label: str, score: float, normalised: float) -> str:
    return f"{label:<22}{score:>12.2f}{normalised:>18.1%}"
