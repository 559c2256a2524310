"""What a population or a sweep needs of the processes that do its work."""

import concurrent.futures
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rl_core.cluster.process_pool import ProcessPool
from rl_core.cluster.ray_extra import connect_to_ray
from rl_core.machine import allotted_cpus
from rl_core.settings.placement import PlacementSettings

# A run with a convolutional torso keeps several cores busy, and takes gigabytes. An mlp keeps one.
_CPUS_PER_CONVOLUTIONAL_RUN = 8


class Pool(Protocol):
    workers: int
    """Jobs that run at once."""
    cpus_each: int

    def submit(self, job: Callable[..., Any], *arguments: Any) -> concurrent.futures.Future:
        """Calls `job(*arguments, stop)`, where `stop` is an event that asks it to save and return."""

    def close(self) -> None:
        """Tells the jobs under way to stop, and gives them time to save."""


class Workload(NamedTuple):
    jobs: int
    is_convolutional: bool
    workers: int | None
    """Jobs at once, if the user has said."""
    reuses_processes: bool
    """If not, each job gets a new one."""

    def workers_on(self, cpus: int) -> int:
        fitting = cpus // (_CPUS_PER_CONVOLUTIONAL_RUN if self.is_convolutional else 1)
        return max(1, min(self.workers or fitting, self.jobs))


def open_pool(placement: PlacementSettings, workload: Workload, folder: Path) -> Pool:
    """Its jobs can reach `folder`."""
    if placement.cluster == "ray":
        return connect_to_ray(placement.address).pool(workload, folder)
    return ProcessPool(workload.workers_on(allotted_cpus()), workload.reuses_processes)
