"""The report's final scores, raw and human-normalised."""

import collections
import statistics
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from rl_core.environments.atari.scores import published_scores
from rl_core.experiments.report.groups import Group, has_spread
from rl_core.experiments.report.intervals import Estimate, estimate, pooled_interquartile_mean
from rl_core.experiments.report.page import Section, Table
from rl_core.experiments.report.panels import MOST_PANELS, MOST_ROWS, by_env, row_figure
from rl_core.experiments.report.runs import RunData
from rl_core.experiments.report.scoring import Score, Scoring

_ENOUGH_SEEDS = 10
Seeds = list[tuple[RunData, Score]]


def final_score(group: Group) -> Estimate:
    """Returns the interquartile mean of a group's scores, with its interval."""
    return _estimate([[(run, run.final) for run in group.scored if run.final]], pooled_interquartile_mean)


def score_section(groups: Sequence[Group], threshold: float | None, scoring: Scoring) -> Section | None:
    """Returns the section on final scores, or None if no run has a score."""
    if not (groups := [group for group in groups if group.scored]):
        return None
    section = Section("Final scores", list(_notes(groups, scoring)))
    for number, (env, members) in enumerate(list(by_env(groups).items())[:MOST_PANELS], start=1):
        figure = _draw(f"final {scoring.label} on {env}", members)
        section.figures["final_scores" + (f"_{number}" if number > 1 else "")] = figure
    header = [
        "group",
        "runs",
        "finished",
        "IQM",
        "low",
        "high",
        "mean",
        "lowest",
        "highest",
        "fewest episodes",
    ]
    rows = []
    for group in groups:
        scores = [run.score or 0.0 for run in group.scored]
        episodes = min(
            (run.final.episodes for run in group.scored if run.final and run.final.episodes), default=None
        )
        summary = (*final_score(group), statistics.fmean(scores), min(scores), max(scores), episodes)
        rows.append((group.label, len(group.runs), sum(run.is_finished for run in group.runs), *summary))
    section.tables.append(Table("final_scores", header, rows, "The IQM and its 95% interval"))
    if threshold is not None:
        section.tables.append(_threshold_table(groups, threshold, scoring))
    return section


def human_section(groups: Sequence[Group], scoring: Scoring) -> Section | None:
    """Returns the section on human-normalised scores, or None if no Atari game is scored by its return."""
    per_game = []
    agents: dict[str, dict[str, Seeds]] = collections.defaultdict(dict)
    for group in groups if scoring.is_return else ():
        games = collections.defaultdict(list)
        for run in group.scored:
            for game in run.task_scores or [group.env]:
                if (score := run.task_scores.get(game, run.final)) and (reference := published_scores(game)):
                    games[game].append((run, score.value, _rescaled(score, reference.human_normalised)))
        agent = group.without("env") or str(group.runs[0].settings["algorithm"])
        agent += " (one agent for all games)" if len(games) > 1 else ""
        for game, results in games.items():
            seeds = [(run, normalised) for run, _, normalised in results]
            mean = statistics.fmean(raw for _, raw, _ in results)
            per_game.append((agent, game, len(seeds), mean, *_estimate([seeds], pooled_interquartile_mean)))
            agents[agent].setdefault(game, []).extend(seeds)
    if not per_game:
        return None
    note = (
        "0 is random play and 1 the human tester, with DeepMind's figures as published in dqn_zoo. These are "
        "the final scores above. The summary resamples each game's seeds, so its interval needs two in every "
        "game."
    )
    overall = [row for agent, games in agents.items() for row in _over_games(agent, games)]
    tables = [
        Table(
            "human_normalised_summary",
            ["agent", "games", "statistic", "value", "low", "high"],
            overall,
            "Over games",
        ),
        Table(
            "human_normalised",
            ["agent", "game", "runs", "mean score", "IQM", "low", "high"],
            per_game,
            "Each game",
        ),
    ]
    return Section("Human-normalised scores", [note], tables=tables)


def _estimate(strata: Sequence[Seeds], statistic: Callable[[list[np.ndarray]], np.ndarray]) -> Estimate:
    values = [[score.value for _, score in seeds] for seeds in strata]
    errors = [[score.error or 0.0 for _, score in seeds] for seeds in strata]
    return estimate(values, statistic, all(has_spread(run for run, _ in seeds) for seeds in strata), errors)


def _rescaled(score: Score, linear: Callable[[float], float]) -> Score:
    error = score.error and abs(linear(score.error) - linear(0))
    return score._replace(value=linear(score.value), error=error)


def _notes(groups: Sequence[Group], scoring: Scoring) -> Iterator[str]:
    yield scoring.describe_window()
    yield (
        "Dots are seeds. The bar is their interquartile mean (IQM), and below four seeds their mean. Its 95% "
        "interval is a bootstrap over seeds, widened where the noise of their episodes alone allows more."
    )
    if single := sum(not has_spread(group.scored) for group in groups):
        yield f"A single seed gets no interval. That holds for {single} of the {len(groups)} groups."
    if tied := sum(has_spread(group.scored) and final_score(group).low is None for group in groups):
        yield (
            "Seeds that scored alike get no interval, since it would have no width, and another seed may "
            f"well differ. That holds for {tied} of the {len(groups)} groups."
        )
    if any(1 < len(group.scored) < _ENOUGH_SEEDS for group in groups):
        yield f"With fewer than {_ENOUGH_SEEDS} seeds the interval is too narrow."
    if not all(run.is_finished for group in groups for run in group.runs):
        yield "Unfinished runs count only in a group that has no finished one. Their dots are hollow."


def _draw(title: str, groups: Sequence[Group]) -> Figure:
    labels = [group.without("env") or group.label for group in groups]
    figure, (axes,) = row_figure(labels, [title])
    for row, group in enumerate(groups[:MOST_ROWS]):
        middle, low, high = final_score(group)
        if low is not None and high is not None:
            axes.barh(row, high - low, 0.6, low, color="C0", alpha=0.3)
        axes.vlines(middle, row - 0.35, row + 0.35, "C0", linewidth=2)
        fill = "full" if group.scored[0].is_finished else "none"
        scores = [run.score or 0.0 for run in group.scored]
        places = row + np.linspace(-0.3, 0.3, len(scores) + 2)[1:-1]  # So that equal scores all show.
        axes.plot(scores, places, "k.", fillstyle=fill, alpha=0.7)
    axes.use_sticky_edges = False
    return figure


def _threshold_table(groups: Sequence[Group], threshold: float, scoring: Scoring) -> Table:
    rows = []
    for group in groups:
        moments = [run.first_reaching(threshold) or (np.inf, np.inf) for run in group.runs]
        frames, hours = np.median(moments, axis=0).tolist()
        each = ", ".join(f"{count:.0f}" if np.isfinite(count) else "never" for count, _ in moments)
        reached = sum(np.isfinite(count).item() for count, _ in moments)
        rows.append((group.label, len(moments), reached, frames, 3600 * hours, each))
    header = ["group", "runs", "reached", "median frames", "median seconds", "frames of each"]
    caption = f"When the curve of {scoring.label} first reached {threshold:g}"
    return Table("threshold", header, rows, caption, time_column="median seconds")


def _over_games(agent: str, games: dict[str, Seeds]) -> Iterator[tuple[object, ...]]:
    for name, statistic in {
        "IQM": pooled_interquartile_mean,
        "median": lambda parts: np.median([part.mean(axis=-1) for part in parts], axis=0),
        "mean": lambda parts: np.mean([part.mean(axis=-1) for part in parts], axis=0),
    }.items():
        yield agent, len(games), name, *_estimate(list(games.values()), statistic)
