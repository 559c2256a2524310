"""A heap of like jobs, and how many of them suit a machine or a cluster."""

from typing import NamedTuple

# A run with a convolutional torso keeps several cores busy, and takes gigabytes. An mlp keeps one.
_CPUS_PER_CONVOLUTIONAL_RUN = 8


class Workload(NamedTuple):
    jobs: int
    is_convolutional: bool
    device: str | None
    workers: int | None
    """Jobs at once, if the user has said."""
    reuses_processes: bool
    """If not, each job gets a new one."""

    @property
    def wants_gpu(self) -> bool:
        return self.device == "gpu" or (self.device is None and self.is_convolutional)

    def workers_on(self, cpus: int, gpus: int = 0) -> int:
        fitting = gpus or cpus // (_CPUS_PER_CONVOLUTIONAL_RUN if self.is_convolutional else 1)
        return max(1, min(self.workers or fitting, self.jobs))
