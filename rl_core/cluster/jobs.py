"""Runs a job that has reached a worker, in a local process or on Ray."""

import pickle
import threading
from typing import Any

from rl_core.system.imports import import_quietly


def run_pickled(pickled: bytes, stop: threading.Event) -> Any:
    """Calls `job(*arguments, stop)`, given the pickled pair of the job and its arguments.

    Unpickling may import TensorFlow. Were that left to the pool, a failure would look like a dead worker.
    """
    import_quietly("tensorflow")
    job, arguments = pickle.loads(pickled)
    return job(*arguments, stop)
