"""PBT's rules for initial hyperparameters, fitness, exploit and explore. Nothing here touches a file."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from impala_tf.pbt.settings import EvolutionSettings, StartSettings
from rl_core.environments.atari.scores import fitness

Hyperparameters = dict[str, float]
"""Values keyed by flag name."""


def draw_start(start: StartSettings, clip_norm: float, generator: np.random.Generator) -> Hyperparameters:
    """Samples a member's initial hyperparameters."""

    def log_uniform(low: float, high: float) -> float:
        return math.exp(generator.uniform(math.log(low), math.log(high)))

    return {
        "learning_rate": log_uniform(start.learning_rate_low, start.learning_rate_high),
        "entropy_cost": log_uniform(start.entropy_cost_low, start.entropy_cost_high),
        "optimizer_epsilon": 10.0 ** -int(generator.choice(start.epsilon_exponents)),
        "max_gradient_norm": clip_norm,
    }


def recent_fitness(episodes: Sequence[tuple[str, float]], tasks: Sequence[str], window: int) -> float | None:
    """Returns the fitness over the last `window` (task, return) pairs, or None if a task has no episode.

    Each task is averaged first, so short episodes weigh no more. A task with none so recent uses its latest.
    """
    latest = dict(episodes)
    if len(latest) < len(tasks):
        return None
    recent: dict[str, list[float]] = {}
    for task, score in episodes[-window:]:
        recent.setdefault(task, []).append(score)
    return fitness({task: statistics.fmean(recent.get(task, [latest[task]])) for task in tasks})


def choose_donor(
    member: int, fitnesses: Sequence[float | None], margin: float, generator: np.random.Generator
) -> int | None:
    """Picks another member at random, and returns it if it is better by more than `margin`.

    Any fitness beats having none.
    """
    other = (member + int(generator.integers(1, len(fitnesses)))) % len(fitnesses)
    own, theirs = fitnesses[member], fitnesses[other]
    return other if theirs is not None and (own is None or theirs > own + margin) else None


def perturb(
    values: Hyperparameters, settings: EvolutionSettings, generator: np.random.Generator
) -> Hyperparameters:
    """Returns `values`, each multiplied or divided by `perturb_factor` with chance `perturb_chance`."""

    def factor() -> float:
        changes = generator.random() < settings.perturb_chance
        return settings.perturb_factor ** int(generator.choice([-1, 1])) if changes else 1.0

    return {name: value * factor() for name, value in values.items()}
