"""The end of a PBT round: members are scored, and those that are ready exploit and explore."""

import itertools
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from impala_tf.pbt.rules import choose_donor, draw_start, perturb, recent_fitness
from impala_tf.pbt.settings import PbtSettings
from impala_tf.pbt.turn import TurnResult
from rl_core.storage.checkpoints import CHECKPOINT_FILES
from rl_core.storage.population import Member, Population, Round, member_folder
from rl_core.system.files import atomic_folder, remove_owned_folder
from rl_core.system.seeds import Stream, derive_seed

_INHERITED = "inherited"


def first_population(settings: PbtSettings) -> Population:
    """Returns a new population with randomly sampled hyperparameters."""
    generator, clip_norm = _generator(settings, rounds=0), settings.optimization.max_gradient_norm
    size = settings.evolution.population
    return Population([Member(draw_start(settings.start, clip_norm, generator)) for _ in range(size)])


def end_round(
    population: Population,
    results: Sequence[TurnResult],
    frames: int,
    folder: Path,
    tasks: Sequence[str],
    settings: PbtSettings,
) -> Population:
    """Runs exploit and explore for all members at once, and stores the new population.

    If it is interrupted, calling it again is safe.
    """
    rules, number = settings.evolution, len(population.rounds) + 1
    windows = [
        _episodes_since(member_folder(folder, i), m.episodes_judged) for i, m in enumerate(population.members)
    ]
    fitnesses = [
        None if result.has_diverged else recent_fitness(window, tasks, rules.ready_episodes)
        for window, result in zip(windows, results, strict=True)
    ]
    record = Round(frames, [m.hyperparameters for m in population.members], fitnesses, [None] * len(results))
    generator, members = _generator(settings, number), []
    for index, (before, result) in enumerate(zip(population.members, results, strict=True)):
        member = Member(before.hyperparameters, result.progress.updates, before.episodes_judged)
        members.append(member)
        if result.could_not_inherit:
            population.rounds[-1].copied[index] = None
        elif member.updates <= before.updates:  # It diverged before it could save what it inherited.
            member.inherits = before.inherits
        has_played = len(windows[index]) >= rules.ready_episodes and fitnesses[index] is not None
        if not (
            rules.burn_in_frames <= frames < settings.run.total_frames and (has_played or result.has_diverged)
        ):
            continue
        member.episodes_judged = result.progress.episodes
        if not rules.evolve:
            continue
        donor = record.copied[index] = choose_donor(index, fitnesses, rules.copy_margin, generator)
        member.hyperparameters = perturb(
            record.hyperparameters[index if donor is None else donor], rules, generator
        )
        if donor is not None:
            # A copy, because the donor trains on and drops its old checkpoints.
            member.inherits = f"{_INHERITED}/round-{number}-member-{index}"
            with atomic_folder(folder / member.inherits, CHECKPOINT_FILES) as draft:
                shutil.copytree(results[donor].checkpoint, draft, dirs_exist_ok=True)
    population = Population(members, [*population.rounds, record])
    population.write(folder)
    pending = {folder / member.inherits for member in members if member.inherits}
    for stale in {*folder.glob(f"{_INHERITED}/*round-*-member-*/")} - pending:
        remove_owned_folder(stale, CHECKPOINT_FILES)
    return population


def _generator(settings: PbtSettings, rounds: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(settings.run.seed, Stream.EVOLUTION, rounds))


def _episodes_since(folder: Path, skipped: int) -> list[tuple[str, float]]:
    with (folder / "episodes.jsonl").open(encoding="utf-8") as lines:
        return [(e["env"], e["return"]) for e in map(json.loads, itertools.islice(lines, skipped, None))]
