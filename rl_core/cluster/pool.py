"""The interface of the worker pools that populations and sweeps run their jobs on."""

import concurrent.futures
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from rl_core.cluster.process_pool import ProcessPool
from rl_core.cluster.ray_extra import connect_to_ray
from rl_core.cluster.workload import Workload
from rl_core.settings.placement import PlacementSettings
from rl_core.system.console import Console
from rl_core.system.machine import allotted_cpus, visible_gpus


class Pool(Protocol):
    """Runs jobs in worker processes, a fixed number at a time."""

    workers: int
    """Jobs that run at once."""
    cpus_each: int

    def submit(self, job: Callable[..., Any], *arguments: Any) -> concurrent.futures.Future:
        """Calls `job(*arguments, stop)`, where `stop` is an event that asks it to save and return."""

    def close(self) -> None:
        """Tells the jobs under way to stop, and gives them time to save."""


def open_pool(placement: PlacementSettings, workload: Workload, folder: Path, console: Console) -> Pool:
    """Opens a local or a Ray pool whose jobs can reach `folder`."""
    if placement.cluster == "ray":
        return connect_to_ray(placement.address, console).pool(workload, folder)
    if visible_gpus() and workload.device is None and not workload.wants_gpu:
        console.say("These networks are small, so they learn on the CPU. Pass --device=gpu to use the GPU.")
    gpus = visible_gpus() if workload.wants_gpu else []
    return ProcessPool(workload.workers_on(allotted_cpus(), len(gpus)), workload.reuses_processes, gpus)
