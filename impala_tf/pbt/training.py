"""PBT's main loop: check the input, start or resume, train in rounds, export the best member."""

import concurrent.futures
import contextlib
import io
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from impala_tf.agent import IMPALA, load
from impala_tf.pbt.evolution import end_round, first_population
from impala_tf.pbt.lineage import draw_lineage
from impala_tf.pbt.settings import PbtSettings
from impala_tf.pbt.turn import Turn, TurnResult, take_turn
from rl_core.cluster.pool import Pool, open_pool
from rl_core.cluster.workload import Workload
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError, RunError
from rl_core.evaluation.export import export_run, require_replaceable
from rl_core.settings.fields import override
from rl_core.storage.folder import EXPORT, folder_for, has_trained, is_export_due, lock_folder, set_export_due
from rl_core.storage.migrations import fit_to_stored_run
from rl_core.storage.population import PBT, Population, read_population
from rl_core.storage.record import PendingRecord, read_record, record_early_end, require_resumable
from rl_core.system.console import Console, short_count
from rl_core.system.files import write_atomically
from rl_core.training.resolve import resolve
from rl_core.training.setup import prepare_on_cpu
from rl_core.training.summary import already_finished
from rl_core.transport.backends import require_free_port, uses_reverb

_POLL_SECONDS, _PLOT_SECONDS = 0.1, 60


def train_population(
    settings: PbtSettings, stop: threading.Event, console: Console | None = None
) -> Population:
    """Trains a population in the settings' run folder, resuming it if it has been started."""
    console = console or Console()
    settings = fit_to_stored_run(settings, console.say)
    resolved, network = prepare_on_cpu(IMPALA, settings.shared_by_members)
    spec = network.spec
    require_free_port(settings.acting)
    is_convolutional, size = resolved.model.network != "mlp", settings.evolution.population
    workload = Workload(
        size, is_convolutional, settings.run.device, settings.turns.workers, reuses_processes=True
    )
    folder = folder_for(settings.run.run_dir, PBT, spec.name)
    model = resolved.model
    settings = override(
        settings, env=spec.name, network=model.network, observation_scale=model.observation_scale
    )
    with (
        contextlib.closing(open_pool(settings.placement, workload, folder, console)) as pool,
        lock_folder(folder),
    ):
        if settings.acting.port and pool.workers > 1 and uses_reverb(settings.acting.transport):
            raise InputError(
                "Members that train at once cannot share a --port. Leave it out, or pass --workers=1."
            )
        population, record = _start_or_resume(folder, settings)
        if population.frames >= settings.run.total_frames:
            console.say(already_finished(population.frames, record.changes, settings))
            record_early_end(folder, settings, population.frames)
        else:
            require_replaceable(folder / EXPORT)
            # Members save before the record is written and the folder is given up.
            with _recording_once_trained(record, folder), contextlib.closing(pool):
                population = _play_rounds(population, record, folder, settings, spec, pool, stop, console)
        _finish(population, folder, settings, console)
    return population


def _start_or_resume(folder: Path, settings: PbtSettings) -> tuple[Population, PendingRecord]:
    require_resumable(folder, PBT, settings)
    if not has_trained(folder):
        population, record = first_population(settings), PendingRecord(folder, PBT, settings)
        record.write()
        population.write(folder)
        return population, record
    population = read_population(folder)
    record = PendingRecord(folder, PBT, settings, read_record(folder), population.frames)
    if change := record.changes.get("max_gradient_norm"):
        raise InputError(f"The members have their own clip norms by now. Resume without {change}.")
    return population, record


def _announce_turns(
    population: Population,
    record: PendingRecord,
    folder: Path,
    settings: PbtSettings,
    spec: EnvironmentSpec,
    pool: Pool,
    console: Console,
) -> int:
    """Prints the start-up summary, and returns the frames in a turn."""
    environments = resolve(settings, spec, pool.cpus_each).acting.layout.environments
    longest_episodes = environments * (spec.time_limit or 0)
    turn_frames = settings.frames_per_turn(longest_episodes)
    console.say(
        f"PBT of IMPALA on {spec.name}: {len(population.members)} members, {pool.workers} at a time, "
        f"in turns of {short_count(turn_frames)} frames\nRun folder: {folder}"
    )
    if has_trained(folder):
        console.say(
            f"Resuming after round {', '.join([str(len(population.rounds)), *record.changes.values()])}."
        )
    if turn_frames < longest_episodes:
        console.say(
            "Warning: each turn starts new episodes, so those that reach the time limit never count. "
            f"--turn_frames={longest_episodes} or more would let them."
        )
    return turn_frames


@contextlib.contextmanager
def _recording_once_trained(record: PendingRecord, folder: Path) -> Iterator[None]:
    """Writes the record on the way out if any member has saved an update, as in a round that is cut short."""
    pattern = "members/*/checkpoints/update-*"
    before = set(folder.glob(pattern))
    try:
        yield
    finally:
        if set(folder.glob(pattern)) - before:
            record.write()


def _play_rounds(
    population: Population,
    record: PendingRecord,
    folder: Path,
    settings: PbtSettings,
    spec: EnvironmentSpec,
    pool: Pool,
    stop: threading.Event,
    console: Console,
) -> Population:
    """Plays rounds until the budget is spent or `stop` is set."""
    turn_frames = _announce_turns(population, record, folder, settings, spec, pool, console)
    tasks, plotted = spec.tasks or [spec.name], time.monotonic()
    for frames in _round_ends(population.frames, turn_frames, settings.run.total_frames):
        turns = [Turn(folder, *numbered, frames) for numbered in enumerate(population.members)]
        if (results := _take_turns(pool, settings, turns, stop)) is None:
            break
        record.write()
        set_export_due(folder, True)
        population = end_round(population, results, frames, folder, tasks, settings)
        console.say(_round_summary(population))
        if time.monotonic() - plotted > _PLOT_SECONDS:
            _plot(population, folder)
            plotted = time.monotonic()
    return population


def _finish(population: Population, folder: Path, settings: PbtSettings, console: Console) -> None:
    """Brings the plot up to date, and the export too once the budget is spent."""
    if population.rounds and is_export_due(folder):
        _plot(population, folder)
    if population.frames < settings.run.total_frames:
        console.say(f"Saved. To go on, run again with --run_dir={folder}")
        return
    if is_export_due(folder):
        best = load(folder)
        assert best.network is not None
        export_run(best.network, best.description, folder)
    console.say(f"Done. Member {population.best()} is the best, and is exported to {folder / EXPORT}")


def _round_ends(done: int, turn_frames: int, budget: int) -> list[int]:
    """Returns the frame count at which each remaining round ends.

    A short remainder joins the last turn, since only the worst members would end an episode in it.
    """
    return (
        [*range(done + turn_frames, budget - turn_frames + 1, turn_frames), budget] if done < budget else []
    )


def _take_turns(
    pool: Pool, settings: PbtSettings, turns: Sequence[Turn], stop: threading.Event
) -> list[TurnResult] | None:
    """Trains every member for one turn, and returns the results.

    Returns None if `stop` is set first. One member's failure is raised at once.
    """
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
    write_atomically(folder / "lineage.png", picture.getvalue())
