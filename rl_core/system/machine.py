"""Finds the CPUs, memory and GPUs that this process may use, and fits the libraries' threads to them."""

import contextlib
import math
import os
import platform
from collections.abc import Iterator
from pathlib import Path

import psutil

_CGROUP, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_DEVICE_FILES = Path("/dev")
_share: int | None = None


def _limits(controller: str, v2: tuple[str, ...], v1: tuple[str, ...]) -> Iterator[list[int]]:
    """Yields the numbers in the named control files, for this process's cgroup and each one above it.

    Groups that lack the files are skipped. A container sees its own group as the root. Slurm and systemd put
    theirs further down.
    """
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    paths = {name: path for _, names, path in (s.split(":", 2) for s in lines) for name in names.split(",")}
    for root, own, names in [(_CGROUP, paths.get(""), v2), (_CGROUP / controller, paths.get(controller), v1)]:
        group = Path((own or "").lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # No limit reads as "max" or -1.
                numbers = [int(word) for name in names for word in (root / folder / name).read_text().split()]
                if min(numbers) > 0:
                    yield numbers


def use_cpus(count: int) -> None:
    """Tells this process that only so many of the CPUs that it may run on are its own."""
    global _share
    _share = count


def allotted_cpus() -> int:
    """Returns this process's share of the CPUs in its affinity mask, or of fewer under a container quota."""
    cpus = len(os.sched_getaffinity(0))
    for quota, period in _limits("cpu", ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
        cpus = min(cpus, math.ceil(quota / period))
    return min(cpus, _share or cpus)


def allotted_memory() -> int:
    """Returns the bytes of memory allowed: the machine's, or fewer under a container's limit."""
    limits = _limits("memory", ("memory.max",), ("memory.limit_in_bytes",))
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def nvidia_cards() -> int:
    """Counts the NVIDIA GPUs by their device files."""
    # WSL 2 has one file for all its cards.
    return len(list(_DEVICE_FILES.glob("nvidia[0-9]*"))) or (_DEVICE_FILES / "dxg").exists()


def visible_gpus() -> list[str]:
    """Returns the GPUs as CUDA_VISIBLE_DEVICES names them. It does not load CUDA, so some may be unusable."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(nvidia_cards()))))
    return [name for name in listed.split(",") if name not in ("", "-1")]


def describe_hardware() -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.machine(),
        "cpus": allotted_cpus(),
        "memory_bytes": allotted_memory(),
        "platform": platform.platform(),
    }


def prepare_libraries() -> None:
    """Sets the environment variables that configure TensorFlow, OpenMP and SDL.

    Call before TensorFlow is imported. Values that the user has set stay.
    """
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")  # Rendering would look for a sound card, noisily.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Convolutions train about twice as fast with oneDNN, which TensorFlow leaves off on many CPUs.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # These libraries heed the affinity mask by themselves, but not a quota.
    if (cpus := allotted_cpus()) < len(os.sched_getaffinity(0)):
        for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
            os.environ.setdefault(name, str(cpus))


def configure_tensorflow(op_threads: int, callers: int = 1) -> None:
    """Sizes TensorFlow's thread pools, and turns on GPU memory growth.

    Call before the first op. A program that has already run one keeps its own configuration.

    Args:
        op_threads: threads that may share the work of one op.
        callers: calls of compiled functions, and shards within them, that will run at the same time.
    """
    import tensorflow as tf

    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(op_threads)
        # One thread for each caller, so that no actor queues behind the learner's ops.
        tf.config.threading.set_inter_op_parallelism_threads(callers)
        for gpu in tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)
