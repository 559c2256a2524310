"""Runs actors on threads, beside the learner."""

import contextlib
import threading
import time
from collections.abc import Callable

from rl_core.acting.actor import Actor
from rl_core.acting.weights import WeightBoard
from rl_core.errors import RunError
from rl_core.settings.training import ActingSettings
from rl_core.stopwatch import Stopwatch
from rl_core.transport.writer import UnrollWriter

_POLL_SECONDS = 0.1
_JOIN_SECONDS = 4.0


class ActorPool:
    """A context in which the actors keep the queue full.

    Threads are enough: ALE, TensorFlow and Reverb all release the GIL while they work.
    """

    def __init__(
        self,
        make_actor: Callable[[int], Actor],
        make_writer: Callable[[], UnrollWriter],
        weights: WeightBoard,
        settings: ActingSettings,
    ) -> None:
        assert settings.num_actors and settings.envs_per_actor, "The settings must be resolved."
        self._make_actor, self._make_writer = make_actor, make_writer
        self._weights = weights
        self._settings = settings
        self._unrolls_per_batch = settings.batch_size // (settings.num_actors * settings.envs_per_actor)
        self._stop = threading.Event()
        self._building = threading.Lock()
        self._failures: list[BaseException] = []
        self._waiting = [Stopwatch() for _ in range(settings.num_actors)]
        # Daemons, so that an environment which never returns cannot keep the process alive.
        self._threads = [
            threading.Thread(target=self._run, args=(index,), name=f"actor-{index}", daemon=True)
            for index in range(settings.num_actors)
        ]

    def __enter__(self) -> "ActorPool":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        deadline = time.monotonic() + _JOIN_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    @property
    def seconds_waited(self) -> float:
        """The time that the average actor has spent waiting for the queue or for weights."""
        return sum(watch.seconds for watch in self._waiting) / len(self._waiting)

    def raise_failure(self) -> None:
        """Raises, on the calling thread, the first error that ended an actor."""
        for error in self._failures[:1]:
            if isinstance(error, RunError):
                raise error
            raise RunError(f"An actor failed with {type(error).__name__}: {error}") from error

    def _run(self, index: int) -> None:
        try:
            with self._building:  # Building Keras models and many environments is not thread-safe.
                if self._stop.is_set():
                    return
                actor = self._make_actor(index)
            with contextlib.closing(actor), contextlib.closing(self._make_writer()) as writer:
                self._act(actor, writer, self._waiting[index])
        except BaseException as error:
            self._failures.append(error)

    def _act(self, actor: Actor, writer: UnrollWriter, waiting: Stopwatch) -> None:
        synchronous, update = self._settings.synchronous, -1
        while not self._stop.is_set():
            with waiting:
                news = self._weights.after(update, _POLL_SECONDS if synchronous else 0)
            if news is not None:
                update, weights = news
                actor.load(weights)
            elif synchronous:
                continue
            for _ in range(self._unrolls_per_batch if synchronous else 1):
                unroll = actor.unroll(self._settings.unroll_length, self._stop)
                if unroll is None:
                    return
                writer.write(unroll)
                with waiting:
                    while not (writer.flush(_POLL_SECONDS) or self._stop.is_set()):
                        pass
