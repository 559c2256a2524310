"""Trains a list of runs, several at a time, and goes on from wherever it stopped."""

import concurrent.futures
import contextlib
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rl_core.cluster.pool import Pool, open_pool
from rl_core.cluster.process_pool import ProcessPool
from rl_core.cluster.workload import Workload
from rl_core.errors import RunError
from rl_core.experiments import sweep_folder
from rl_core.experiments.sweep_jobs import LoadAlgorithm, check_runs, log_of, train_run
from rl_core.settings.placement import PlacementSettings
from rl_core.settings.training import TrainingSettings
from rl_core.storage.folder import lock_folder
from rl_core.storage.log_reading import last_line
from rl_core.system.console import Console, short_count, time_left

_POLL_SECONDS, _PROGRESS_SECONDS = 0.1, 20.0


@dataclass(frozen=True)
class Sweep:
    """Describes the runs of a sweep and where they train."""

    algorithm: str
    load: LoadAlgorithm
    runs: Mapping[str, TrainingSettings]
    """By their folders, relative to the sweep's, in the order to train them."""
    placement: PlacementSettings
    workers: int | None = None


def check_sweep(sweep: Sweep, folder: Path | None, stop: threading.Event) -> Workload | None:
    """Checks that every run can start, and returns the workload, or None if `stop` is set first."""
    with contextlib.closing(ProcessPool(1, reuses_processes=False)) as pool:
        checked = pool.submit(check_runs, sweep.load, sweep.runs, folder, sweep.placement.cluster == "none")
        while concurrent.futures.wait([checked], _POLL_SECONDS).not_done:
            if stop.is_set():
                return None
        device = next(iter(sweep.runs.values())).run.device
        return Workload(len(sweep.runs), checked.result(), device, sweep.workers, reuses_processes=False)


def run_sweep(sweep: Sweep, folder: Path, stop: threading.Event, console: Console) -> None:
    """Trains the sweep's unfinished runs.

    Raises a RunError that lists the runs that failed, once all the others are done.
    """
    console.say(f"Checking {len(sweep.runs)} runs of {sweep.algorithm.rpartition(':')[2].upper()}.")
    if (workload := check_sweep(sweep, folder, stop)) is None:
        return
    with lock_folder(folder, sweep_folder.FILE_NAME, "sweep_dir"):
        sweep_folder.record_runs(folder, sweep.algorithm, sweep.runs)
        left = [
            name
            for name, settings in sweep.runs.items()
            if not sweep_folder.is_finished(folder / name, settings)
        ]
        failures: dict[str, BaseException] = {}
        if left:
            workload = workload._replace(jobs=len(left))
            with contextlib.closing(open_pool(sweep.placement, workload, folder, console)) as pool:
                console.say(f"{len(left)} to train, {pool.workers} at a time, in {folder}")
                failures = _train(sweep, left, folder, pool, stop, console)
    listing = "".join(f"\n  {name}: {error} See {log_of(folder / name)}" for name, error in failures.items())
    if stop.is_set():
        console.say(f"Saved. The same command goes on from here.{listing and ' Failed so far:'}{listing}")
    elif failures:
        raise RunError(
            f"{len(failures)} of {len(sweep.runs)} runs failed. The same command tries them again.{listing}"
        )
    else:
        console.say(f"All {len(sweep.runs)} runs are done. Next: python -m launchers.report --runs={folder}")


def _train(
    sweep: Sweep, names: list[str], folder: Path, pool: Pool, stop: threading.Event, console: Console
) -> dict[str, BaseException]:
    futures = {pool.submit(train_run, sweep.load, sweep.runs[name], folder / name): name for name in names}
    progress, failures = _Progress(sweep, folder, console), {}
    while futures and not stop.is_set():
        for future in concurrent.futures.wait(futures, _POLL_SECONDS, "FIRST_COMPLETED").done:
            name = futures.pop(future)
            if stop.is_set():
                break
            if (error := future.exception()) or not future.result():
                failures[name] = error or RunError("It was told to stop.")
                console.say(f"Failed: {name}: {failures[name]}")
            else:
                score = last_line(folder / name / "metrics.jsonl").get("recent_return")
                console.say(f"Done: {name}{'' if score is None else f', return {score:.4g}'}")
        progress.show(unfinished=len(futures) + len(failures))
    console.close_bar()
    return failures


class _Progress:
    def __init__(self, sweep: Sweep, folder: Path, console: Console) -> None:
        self._budgets = {folder / name: settings.run.total_frames for name, settings in sweep.runs.items()}
        self._console = console
        self._started = self._shown = time.monotonic()
        self._frames_before = self._frames()

    def show(self, unfinished: int) -> None:
        if (now := time.monotonic()) - self._shown < _PROGRESS_SECONDS:
            return
        self._shown, frames, total, runs = (
            now,
            self._frames(),
            sum(self._budgets.values()),
            len(self._budgets),
        )
        left = time_left(total - frames, (frames - self._frames_before) / (now - self._started))
        status = f"{runs - unfinished}/{runs} runs, {short_count(frames)}/{short_count(total)} frames, {left}"
        self._console.show_progress(frames, total, status)

    def _frames(self) -> int:
        return sum(min(sweep_folder.frames_in(run), budget) for run, budget in self._budgets.items())
