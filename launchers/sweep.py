"""Trains every combination of some flags, on several seeds.

    python -m launchers.sweep --algorithm=rnd --base=key_door.flags --vary=sampler=uniform,per \\
        --vary=buffer_rollouts=1,4 --seeds=3 --sweep_dir=runs/samplers
    python -m launchers.sweep --flagfile=thesis_small.flags --sweep_dir=runs/thesis

Any flag of the algorithm applies to all runs. --cluster=ray, with an optional --address, runs them on Ray.
Packaged studies: thesis, replay_ratio, corrections and policy_lag, each as NAME.flags at full size and as
NAME_small.flags for 2 cores, and bonuses.flags.
"""

import functools
import threading
from collections.abc import Sequence

from launchers.algorithms import load_algorithm
from launchers.command import run_command
from launchers.command_line import exit_if_help
from launchers.study import SweepSettings, read_study
from rl_core.cluster.ray_extra import require_ray
from rl_core.experiments.sweep import Sweep, check_sweep, run_sweep
from rl_core.experiments.sweep_folder import fit_to_stored_sweep
from rl_core.storage.folder import new_folder
from rl_core.system.console import Console, short_count
from rl_core.system.files import local_path


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    exit_if_help(arguments, SweepSettings(), __doc__)
    request, placement, runs = read_study(arguments)
    load = functools.partial(load_algorithm, request.algorithm)
    folder = local_path(request.sweep_dir, "sweep_dir") if request.sweep_dir else None
    runs = fit_to_stored_sweep(folder, runs, print) if folder else runs
    sweep = Sweep(request.algorithm, load, runs, placement, request.workers)
    if placement.cluster == "ray":
        require_ray()
    if not request.dry_run:
        run_sweep(sweep, folder or new_folder("sweep", request.algorithm), stop, Console())
    elif check_sweep(sweep, folder, stop):
        frames = sum(settings.run.total_frames for settings in runs.values())
        print("\n".join([*runs, f"{len(runs)} runs, {short_count(frames)} frames in all."]))


if __name__ == "__main__":
    run_command(main)
