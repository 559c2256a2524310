"""Runs actors on threads, and presents those of the learner's process as an actor group."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from rl_core.acting.actor import Actor
from rl_core.acting.weights import WeightSource
from rl_core.errors import InputError, RunError
from rl_core.settings.training import TrainingSettings
from rl_core.system.machine import allotted_cpus
from rl_core.system.timing import Stopwatch
from rl_core.system.watchdog import HangDetector, is_in_environment
from rl_core.transport.base import UnrollQueue, UnrollWriter

_POLL_SECONDS = 0.1
_JOIN_SECONDS = 4.0


class ActorThreads:
    """Runs each actor on a thread, and so keeps the queue full, while it is open as a context.

    Threads are enough: ALE, TensorFlow and Reverb all release the GIL while they work.
    """

    def __init__(
        self,
        make_actor: Callable[[int], Actor],
        make_writer: Callable[[], UnrollWriter],
        weights: WeightSource,
        settings: TrainingSettings,
        actor_indices: Sequence[int],
        devices: Sequence[str],
    ) -> None:
        """Makes a thread for each of `actor_indices`, assigned to `devices` round-robin."""
        self._make_actor, self._make_writer = make_actor, make_writer
        self._weights, self._settings = weights, settings.acting
        self._hangs = HangDetector(settings.run.stall_seconds)
        self._stop = threading.Event()
        self._starting = threading.Semaphore(allotted_cpus())
        self._failures: list[BaseException] = []
        self._stopwatches: list[dict[str, Stopwatch]] = []
        # Daemons, so that an environment which never returns cannot keep the process alive.
        self._threads = [
            threading.Thread(
                target=contextvars.copy_context().run,
                args=(self._run, index, devices[index % len(devices)]),
                name=f"actor-{index}",
                daemon=True,
            )
            for index in actor_indices
        ]

    def __enter__(self) -> "ActorThreads":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def seconds(self) -> dict[str, float]:
        """Returns the average actor's time in each of its jobs, and in waiting for the queue or weights."""
        return {
            f"actor_{job}": sum(stopwatches[job].seconds for stopwatches in self._stopwatches)
            / len(self._threads)
            for job in ("wait", "environment", "network", "transport")
        }

    def are_in_environments(self) -> bool:
        """Returns whether any actor is in a call to its environments just now."""
        return any(map(is_in_environment, self._threads))

    def raise_failure(self) -> None:
        """Raises, on the calling thread, the first error that ended an actor. Call it often."""
        for error in self._failures[:1]:
            if isinstance(error, RunError | InputError):
                raise error
            raise RunError(f"An actor failed with {type(error).__name__}: {error}") from error
        if hang := self._hangs.check(self._threads):
            raise RunError(hang)

    def _run(self, actor_index: int, device: str) -> None:
        try:
            with tf.device(device):
                with self._starting:  # A few at a time, so that a stop need not wait for all.
                    if self._stop.is_set():
                        return
                    actor = self._make_actor(actor_index)
                with contextlib.closing(actor), contextlib.closing(self._make_writer()) as writer:
                    self._act(actor, writer)
        except BaseException as error:
            self._failures.append(error)

    def _act(self, actor: Actor, writer: UnrollWriter) -> None:
        settings, update = self._settings, -1
        waiting, sending = Stopwatch(), Stopwatch()
        self._stopwatches.append(
            {
                "wait": waiting,
                "environment": actor.emulating,
                "network": actor.inferring,
                "transport": sending,
            }
        )
        while not self._stop.is_set():
            must_wait = settings.synchronous or update < 0
            with waiting:
                latest = self._weights.after(update, _POLL_SECONDS if must_wait else 0)
            if latest is not None:
                update, weights = latest
                actor.load(weights)
            elif must_wait:
                continue
            for _ in range(settings.unrolls_per_update if settings.synchronous else 1):
                unroll = actor.unroll(settings.unroll_length, self._stop)
                if unroll is None:
                    return
                with sending:
                    writer.write(unroll, update, waiting.seconds)
                with waiting:
                    while not (writer.flush(_POLL_SECONDS) or self._stop.is_set()):
                        pass


class LocalActors:
    """The `ActorGroup` of a run whose actors are threads of the learner's process."""

    def __init__(self, threads: ActorThreads, queue: UnrollQueue, batch_size: int) -> None:
        self._threads, self._queue, self._batch_size = threads, queue, batch_size

    def wait_for_batch(self, timeout: float) -> bool:
        self._threads.raise_failure()
        return self._queue.wait_for(self._batch_size, timeout)

    def take_batch(self) -> np.ndarray:
        return self._queue.take(self._batch_size)

    def seconds(self) -> dict[str, float]:
        return self._threads.seconds()

    def metrics(self) -> dict[str, float]:
        return {}

    def why_stalled(self) -> str:
        if self._threads.are_in_environments():
            return "an environment has probably hung. If it is only slow, raise --stall_seconds."
        return "the actors' network is slow to compile or to run. Raise --stall_seconds."
