"""Finds the CPUs, memory and GPUs that this process may use, and fits the libraries' threads to them."""

import contextlib
import math
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

_CGROUP, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_DEVICE_FILES, _CPU_DETAILS = Path("/dev"), Path("/proc/cpuinfo")
_HAS_AFFINITY = hasattr(psutil.Process, "cpu_affinity")  # macOS has none.
_share: int | None = None
_are_gpus_withheld = False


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


def usable_cores() -> list[int]:
    """Returns the numbers of the cores that this process may run on."""
    return sorted(psutil.Process().cpu_affinity()) if _HAS_AFFINITY else list(range(os.cpu_count() or 1))


def keep_to_cores(cores: Sequence[int]) -> None:
    """Keeps this process on `cores`, where the system lets it choose."""
    if _HAS_AFFINITY:
        psutil.Process().cpu_affinity(list(cores))


def use_cpus(count: int) -> None:
    """Tells this process that only so many of the CPUs that it may run on are its own."""
    global _share
    _share = count


def allotted_cpus() -> int:
    """Returns this process's share of the CPUs in its affinity mask, or of fewer under a container quota."""
    cpus = len(usable_cores())
    for quota, period in _limits("cpu", ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
        cpus = min(cpus, math.ceil(quota / period))
    return min(cpus, _share or cpus)


def allotted_memory() -> int:
    """Returns the bytes of memory allowed: the machine's, or fewer under a container's limit."""
    limits = _limits("memory", ("memory.max",), ("memory.limit_in_bytes",))
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def peak_memory() -> int:
    """Returns the most bytes of memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def nvidia_cards() -> int:
    """Counts the NVIDIA GPUs by their device files."""
    # WSL 2 has one file for all its cards.
    return len(list(_DEVICE_FILES.glob("nvidia[0-9]*"))) or (_DEVICE_FILES / "dxg").exists()


def visible_gpus() -> list[str]:
    """Returns the GPUs as CUDA_VISIBLE_DEVICES names them. It does not load CUDA, so some may be unusable."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(nvidia_cards()))))
    return [name for name in listed.split(",") if name not in ("", "-1")]


def use_gpus(gpus: Sequence[str]) -> None:
    """Shows this process only `gpus`, of those that `visible_gpus` names. Call it before the first op."""
    global _are_gpus_withheld
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
    _are_gpus_withheld = not gpus


def are_gpus_withheld() -> bool:
    """Returns whether a pool has hidden the GPUs from this process, as opposed to the user."""
    return _are_gpus_withheld


def describe_hardware() -> dict[str, object]:
    lines = _CPU_DETAILS.read_text().splitlines() if _CPU_DETAILS.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.processor() or platform.machine(),
        "cpus": allotted_cpus(),
        "memory_bytes": allotted_memory(),
        "platform": platform.platform(),
    }


def prepare_gpus() -> None:
    """Sets the environment variables that CUDA reads when a GPU is first used. The user's values stay."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Or TensorFlow would take the whole card.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")  # TF32 rounds float32's 23 bits of mantissa to 10.
    os.environ.setdefault("CUDA_CACHE_MAXSIZE", str(2**32))  # Keeps what the driver compiles for a new card.


def keep_float32() -> None:
    """Makes the kernels that XLA writes itself heed NVIDIA_TF32_OVERRIDE=0, as NVIDIA's libraries do."""
    import tensorflow as tf

    if os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        tf.config.experimental.enable_tensor_float_32_execution(False)


def prepare_libraries() -> None:
    """Sets the environment variables that configure TensorFlow, Keras, OpenMP and SDL.

    Call before TensorFlow is imported. Values that the user has set stay.
    """
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")  # Rendering would look for a sound card, noisily.
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # And for a screen.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    # Convolutions train about twice as fast with oneDNN, which TensorFlow leaves off on many CPUs.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # These libraries heed the affinity mask by themselves, but not a quota.
    if (cpus := allotted_cpus()) < len(usable_cores()):
        for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
            os.environ.setdefault(name, str(cpus))


def configure_tensorflow(op_threads: int, callers: int = 1) -> None:
    """Sizes TensorFlow's thread pools, and keeps its arithmetic to float32.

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
    keep_float32()
