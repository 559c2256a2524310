"""Processes in which members take their turns. It imports little, so a new one soon handles signals."""

import concurrent.futures
import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from impala_tf.settings import ImpalaSettings
from rl_core.errors import RunError
from rl_core.machine import share_cpus

if TYPE_CHECKING:
    from impala_tf.pbt.turn import Seat, Turn, TurnResult

_POLL_SECONDS, _EXIT_SECONDS = 0.1, 12.0


class Workers:
    def __init__(self, count: int, settings: ImpalaSettings) -> None:
        self._settings = settings
        self._others = set(multiprocessing.active_children())
        context = multiprocessing.get_context("spawn")  # Neither TensorFlow nor Reverb survives a fork.
        self._pool = concurrent.futures.ProcessPoolExecutor(count, context, _start_worker, (count,))

    def take_turns(self, turns: Sequence["Turn"], stop: threading.Event) -> list["TurnResult"] | None:
        """Returns None if `stop` is set first. One member's failure is raised at once."""
        futures = [self._pool.submit(_take_turn, self._settings, turn) for turn in turns]
        while True:
            done, pending = concurrent.futures.wait(futures, _POLL_SECONDS, "FIRST_EXCEPTION")
            if stop.is_set():
                return None
            try:
                results = [future.result() for future in futures if future in done]
            except concurrent.futures.BrokenExecutor as error:
                raise RunError(
                    "A worker has died, perhaps for lack of memory. Run again, with fewer --workers."
                ) from error
            if None in results:
                raise RunError("A worker was told to stop. Run again to resume.")
            if not pending:
                return [result for result in results if result]

    def close(self) -> None:
        """Members that are training save first."""
        processes = set(multiprocessing.active_children()) - self._others
        for process in processes:
            process.terminate()
        self._pool.shutdown(wait=False, cancel_futures=True)
        # A worker that was killed while idle keeps the pool's lock, and the rest would wait for ever.
        deadline = time.monotonic() + _EXIT_SECONDS
        for process in processes:
            if not multiprocessing.connection.wait([process.sentinel], max(0, deadline - time.monotonic())):
                process.kill()


_stop = threading.Event()
_seat: "Seat | None" = None


def _start_worker(workers: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears it too, and decides.
    signal.signal(signal.SIGTERM, _request_stop)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    share_cpus(workers)


def _request_stop(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # A second signal may arrive while this holds the event's lock.
    _stop.set()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _take_turn(settings: ImpalaSettings, turn: "Turn") -> "TurnResult | None":
    global _seat
    from impala_tf.pbt.turn import Seat

    if _stop.is_set():
        return None
    _seat = _seat or Seat(settings, _stop)
    result = _seat.take(turn)
    return None if _stop.is_set() else result
