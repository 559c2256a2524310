"""A set of similar jobs, and how many of them a machine or a cluster can run at once."""

from typing import NamedTuple

# A run with a convolutional torso keeps several cores busy, and takes gigabytes. An mlp keeps one.
_CPUS_PER_CONVOLUTIONAL_RUN = 8


class Workload(NamedTuple):
    """Describes a set of similar jobs, so that a pool can be sized for them."""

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
        """Returns how many jobs to run at once on this many CPUs and GPUs."""
        fitting = gpus or cpus // (_CPUS_PER_CONVOLUTIONAL_RUN if self.is_convolutional else 1)
        return max(1, min(self.workers or fitting, self.jobs))
