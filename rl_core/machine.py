"""What this process may use of the machine."""

import math
import os
import platform
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")
_share: int | None = None


def _cgroup_numbers(*names: str) -> list[int]:
    """The numbers in the named control files; none if one is absent or says "no limit"."""
    try:
        numbers = [int(word) for name in names for word in (_CGROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if all(number > 0 for number in numbers) else []


def use_cpus(count: int) -> None:
    """Tells this process that only so many of the CPUs that it may run on are its own."""
    global _share
    _share = count


def allotted_cpus() -> int:
    """This process's share of the CPUs in its affinity mask, or of fewer under a container's quota."""
    cpus = len(os.sched_getaffinity(0))
    if limit := _cgroup_numbers("cpu.max") or _cgroup_numbers(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    ):
        quota, period = limit
        cpus = min(cpus, math.ceil(quota / period))
    return min(cpus, _share or cpus)


def allotted_memory() -> int:
    """Bytes of memory: the machine's, or fewer under a container's limit."""
    limit = _cgroup_numbers("memory.max") or _cgroup_numbers("memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *limit])


def describe_hardware() -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.machine(),
        "cpus": allotted_cpus(),
        "memory_bytes": allotted_memory(),
        "platform": platform.platform(),
    }
