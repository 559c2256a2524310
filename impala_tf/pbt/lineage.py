"""Draws a population's lineage, with its fitness and each hyperparameter's schedule."""

import itertools
import math

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rl_core.storage.population import Population, Round


def draw_lineage(population: Population) -> Figure:
    """Plots each member's fitness and hyperparameters over the rounds.

    A line joins each member to its parent in the round before. The best member's ancestry is bold.
    """
    rounds = population.rounds
    names, best = ["member", "fitness", *rounds[0].hyperparameters[0]], population.best() or 0
    figure = Figure((11, 6), layout="constrained")
    figure.suptitle(f"Lineage. In red: the ancestry of the best member, {best}")
    for position, name in enumerate(names, start=1):
        axes = figure.add_subplot(2, 3, position, title=name, xlabel="frames of each member")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        links = [
            [_point(before, member if donor is None else donor, name), _point(after, member, name)]
            for before, after in itertools.pairwise(rounds)
            for member, donor in enumerate(before.copied)
        ]
        axes.add_collection(LineCollection(links, colors="0.7", linewidths=0.7))
        points = [_point(record, member, name) for record in rounds for member in range(len(record.copied))]
        axes.plot(*zip(*points, strict=True), ".", color="0.5", markersize=3)
        line = [_point(*pair, name) for pair in zip(rounds, population.ancestry(best), strict=True)]
        axes.plot(*zip(*line, strict=True), "C3.-", linewidth=2)
        if name in rounds[0].hyperparameters[0] and all(value > 0 for _, value in points):
            axes.set_yscale("log")
    return figure


def _point(record: Round, member: int, name: str) -> tuple[float, float]:
    value = {"member": member, "fitness": record.fitness[member], **record.hyperparameters[member]}[name]
    return record.frames, math.nan if value is None else value
