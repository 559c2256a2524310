"""A population from start to end: check the input, start or resume, play rounds, export the best member."""

import concurrent.futures
import contextlib
import io
import statistics
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from impala_tf.agent import IMPALA, load
from impala_tf.pbt.evolution import end_round, first_population
from impala_tf.pbt.lineage import draw_lineage
from impala_tf.pbt.population import Population, best_member_folder, read_population
from impala_tf.pbt.settings import PbtSettings
from impala_tf.pbt.turn import Turn, TurnResult, take_turn
from rl_core.cluster.pool import Pool, open_pool
from rl_core.cluster.workload import Workload
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError, RunError
from rl_core.evaluation.export import export_policy
from rl_core.run.console import Console, short_count
from rl_core.run.earlier_recipe import keeping_run_dirs_recipe
from rl_core.run.files import write_whole
from rl_core.run.folder import changes_on_resume, claim, folder_for, write_record
from rl_core.run.preparation import prepare_on_cpu
from rl_core.settings.fields import override
from rl_core.settings.resolve import resolve
from rl_core.transport.listening import require_usable

_NAME = "pbt"
_POLL_SECONDS, _PLOT_SECONDS = 0.1, 60


def train_population(
    settings: PbtSettings, stop: threading.Event, console: Console | None = None
) -> Population:
    """Trains in the settings' run folder, from where it stopped if it has been started."""
    console, settings = console or Console(), keeping_run_dirs_recipe(settings)
    resolved, network = prepare_on_cpu(IMPALA, settings.shared_by_members)
    spec = network.spec
    require_usable(settings.acting.listen, settings.acting.port)
    is_convolutional, size = resolved.model.network != "mlp", settings.evolution.population
    workload = Workload(
        size, is_convolutional, settings.run.device, settings.turns.workers, reuses_processes=True
    )
    folder = folder_for(settings.run.run_dir, _NAME, spec.name)
    settings = override(settings, run_dir=str(folder), env=spec.name, network=resolved.model.network)
    with contextlib.closing(open_pool(settings.placement, workload, folder, console)) as pool, claim(folder):
        if settings.acting.port and pool.workers > 1:
            raise InputError(
                "Members that train at once cannot share a --port. Leave it out, or pass --workers=1."
            )
        longest_episodes = _frames_to_every_time_limit(settings, spec, pool.cpus_each)
        turn_frames = settings.frames_per_turn(longest_episodes)
        population, resumption = _start_or_resume(folder, settings)
        console.say(
            f"PBT of IMPALA on {spec.name}: {len(population.members)} members, {pool.workers} at a time, "
            f"in turns of {short_count(turn_frames)} frames\nRun folder: {folder}{resumption}"
        )
        if turn_frames < longest_episodes:
            console.say(
                "Warning: each turn starts new episodes, so those that reach the time limit never count. "
                f"--turn_frames={longest_episodes} or more would let them."
            )
        tasks, plotted = spec.tasks or [spec.name], time.monotonic()
        with contextlib.closing(pool):  # Members save before the folder is given up.
            for frames in _round_ends(population.frames, turn_frames, settings.run.total_frames):
                turns = [Turn(folder, *numbered, frames) for numbered in enumerate(population.members)]
                if (results := _take_turns(pool, settings, turns, stop)) is None:
                    break
                population = end_round(population, results, frames, folder, tasks, settings)
                console.say(_round_summary(population))
                if time.monotonic() - plotted > _PLOT_SECONDS:
                    _plot(population, folder)
                    plotted = time.monotonic()
        if population.rounds:
            _plot(population, folder)
        if population.frames < settings.run.total_frames:
            console.say(f"Saved. To go on, run again with --run_dir={folder}")
            return population
        best = load(best_member_folder(folder))
        assert best.network is not None
        export_policy(best.network, best.description, folder / "export")
    console.say(f"Done. Member {population.best()} is the best, and is exported to {folder / 'export'}")
    return population


def _start_or_resume(folder: Path, settings: PbtSettings) -> tuple[Population, str]:
    """Returns the population, and a line to add to the announcement if it is resumed."""
    changes, is_resumed = changes_on_resume(folder, _NAME, settings), (folder / "members").exists()
    if refused := [change for change in changes if change.startswith("--max_gradient_norm=")]:
        raise InputError(f"The members have their own clip norms by now. Resume without {refused[0]}.")
    population = read_population(folder) if is_resumed else first_population(settings)
    write_record(folder, _NAME, settings)
    population.write(folder)
    line = f"\nResuming after round {len(population.rounds)}{''.join(f', {change}' for change in changes)}."
    return population, line if is_resumed else ""


def _frames_to_every_time_limit(settings: PbtSettings, spec: EnvironmentSpec, cpus: int) -> int:
    acting = resolve(settings, spec, cpus).acting
    assert acting.num_actors and acting.envs_per_actor
    return acting.num_actors * acting.envs_per_actor * (spec.time_limit or 0)


def _round_ends(done: int, turn_frames: int, budget: int) -> list[int]:
    """A short remainder joins the last turn, since only the worst members would end an episode in it."""
    return (
        [*range(done + turn_frames, budget - turn_frames + 1, turn_frames), budget] if done < budget else []
    )


def _take_turns(
    pool: Pool, settings: PbtSettings, turns: Sequence[Turn], stop: threading.Event
) -> list[TurnResult] | None:
    """Returns None if `stop` is set first. One member's failure is raised at once."""
    futures = [pool.submit(take_turn, settings.shared_by_members, turn) for turn in turns]
    while True:
        done, pending = concurrent.futures.wait(futures, _POLL_SECONDS, "FIRST_EXCEPTION")
        if stop.is_set():
            return None
        results = [future.result() for future in futures if future in done]
        if None in results:
            raise RunError("A worker was told to stop. Run again to resume.")
        if not pending:
            return results


def _round_summary(population: Population) -> str:
    record = population.rounds[-1]
    start = f"Round {len(population.rounds)}, {short_count(record.frames)} frames each:"
    if not (known := [score for score in record.fitness if score is not None]):
        return f"{start} no member has ended an episode in every task. Raise --turn_frames."
    copies = sum(donor is not None for donor in record.copied)
    return (
        f"{start} best fitness {max(known):.4g}, "
        f"median {statistics.median(known):.4g}, {copies} copied another"
    )


def _plot(population: Population, folder: Path) -> None:
    picture = io.BytesIO()
    draw_lineage(population).savefig(picture, format="png", dpi=100)
    write_whole(folder / "lineage.png", picture.getvalue())
