"""Worker processes on this machine. It imports little, so a new one soon handles signals."""

import concurrent.futures
import functools
import multiprocessing
import multiprocessing.connection
import pickle
import signal
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from rl_core.cluster.jobs import run_pickled
from rl_core.errors import RunError
from rl_core.system.machine import allotted_cpus, keep_to_cores, usable_cores, use_cpus, use_gpus
from rl_core.system.streams import forgive_output_errors
from rl_core.system.watchdog import GRACE_SECONDS, HANG_UP, Watchdog

_EXIT_SECONDS = GRACE_SECONDS - 2


class ProcessPool:
    """Runs jobs in worker processes on this machine.

    Each worker has an executor of its own, so one that dies fails only its own job.
    """

    def __init__(self, workers: int, reuses_processes: bool, gpus: Sequence[str] | None = None) -> None:
        """Divides the cores and `gpus` among the workers.

        Workers see no other GPUs. With None they see what this process does.
        """
        self.workers, self.cpus_each = workers, max(1, allotted_cpus() // workers)
        self._reuses_processes, self._is_closed = reuses_processes, False
        self._others = set(multiprocessing.active_children())
        self._own = threading.local()
        # Threads that hand the GIL from core to core can take twice the CPU, so each worker keeps to its own.
        cores = usable_cores()
        self._shares = [
            (
                _share(cores, index, workers) if workers <= len(cores) else cores,
                gpus and _share(gpus, index, workers),
            )
            for index in range(workers)
        ]
        self._threads = concurrent.futures.ThreadPoolExecutor(workers, initializer=self._take_share)

    def submit(self, job: Callable[..., Any], *arguments: Any) -> concurrent.futures.Future:
        return self._threads.submit(self._run, job, arguments)

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        processes = set(multiprocessing.active_children()) - self._others
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + _EXIT_SECONDS
        for process in processes:
            if not multiprocessing.connection.wait([process.sentinel], max(0, deadline - time.monotonic())):
                process.kill()

    def _take_share(self) -> None:
        self._own.share = self._shares.pop()

    def _run(self, job: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        # An executor that nothing refers to ends its process.
        executor = self._own.__dict__.pop("executor", None) or concurrent.futures.ProcessPoolExecutor(
            1,
            multiprocessing.get_context("spawn"),
            functools.partial(_start_worker, self.cpus_each, *self._own.share),
        )
        future = executor.submit(_call, pickle.dumps((job, arguments)))
        if self._is_closed:  # It began too late for `close` to see it.
            for process in set(multiprocessing.active_children()) - self._others:
                process.terminate()
        if isinstance(error := future.exception(), concurrent.futures.BrokenExecutor):
            raise RunError("A worker has died, perhaps for lack of memory. Run again, with fewer --workers.")
        if self._reuses_processes and not error:
            self._own.executor = executor
        else:
            executor.shutdown()
        return future.result()


def _share(items: Sequence[Any], index: int, workers: int) -> Sequence[Any]:
    """Returns this worker's share of `items`, never empty."""
    start = index * len(items) // workers
    return items[start : max(start + 1, (index + 1) * len(items) // workers)]


def exit_with_parent(*stop_signals: signal.Signals) -> Watchdog:
    """Makes this worker process exit when its parent does.

    It leaves Ctrl-C to the parent, which receives it too.
    """
    parent = multiprocessing.parent_process()
    assert parent is not None
    for number in (signal.SIGINT, *HANG_UP):
        signal.signal(number, signal.SIG_IGN)
    return Watchdog(*stop_signals, is_orphan=lambda: not parent.is_alive())


_watchdog: Watchdog


def _start_worker(cpus: int, cores: Sequence[int], gpus: Sequence[str] | None) -> None:
    global _watchdog
    forgive_output_errors()
    if gpus is not None:
        use_gpus(gpus)
    keep_to_cores(cores)
    _watchdog = exit_with_parent(signal.SIGTERM)
    use_cpus(cpus)


def _call(pickled: bytes) -> Any:
    return run_pickled(pickled, _watchdog.stop)
