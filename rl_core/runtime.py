"""Process-wide library settings, each of which works only if it is made early enough."""

import contextlib
import os

from rl_core.machine import allotted_cpus


def prepare_libraries() -> None:
    """Call before TensorFlow is imported. Values that the user has set stay."""
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")  # Rendering would look for a sound card, noisily.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Convolutions train about twice as fast with oneDNN, which TensorFlow leaves off on many CPUs.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # These libraries heed the affinity mask by themselves, but not a quota.
    if (cpus := allotted_cpus()) < len(os.sched_getaffinity(0)):
        for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
            os.environ.setdefault(name, str(cpus))


def configure_tensorflow(op_threads: int, callers: int = 1) -> None:
    """Call before the first op. A program that has already run one keeps its own configuration.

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
