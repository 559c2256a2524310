"""Runs actors on threads."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import tensorflow as tf

from rl_core.acting.actor import Actor
from rl_core.acting.weights import Weights
from rl_core.environments.watch import HangDetector
from rl_core.errors import InputError, RunError
from rl_core.settings.training import TrainingSettings
from rl_core.stopwatch import Stopwatch
from rl_core.transport.writer import UnrollWriter

_POLL_SECONDS = 0.1
_JOIN_SECONDS = 4.0


class WeightSource(Protocol):
    def after(self, update: int, timeout: float = 0) -> tuple[int, Weights] | None:
        """The learner's latest update and the weights to act with, once it has got past `update`."""


class ActorPool:
    """A context in which the actors keep the queue full.

    Threads are enough: ALE, TensorFlow and Reverb all release the GIL while they work.
    """

    def __init__(
        self,
        make_actor: Callable[[int], Actor],
        make_writer: Callable[[], UnrollWriter],
        weights: WeightSource,
        settings: TrainingSettings,
        tasks: Sequence[int],
        devices: Sequence[str],
    ) -> None:
        """`tasks` are the actors' numbers. They take turns at `devices`."""
        self._make_actor, self._make_writer = make_actor, make_writer
        self._weights, self._settings = weights, settings.acting
        self._hangs = HangDetector(settings.run.stall_seconds)
        self._stop = threading.Event()
        self._building = threading.Lock()
        self._failures: list[BaseException] = []
        self._watches: list[dict[str, Stopwatch]] = []
        # Daemons, so that an environment which never returns cannot keep the process alive.
        self._threads = [
            threading.Thread(
                target=self._run,
                args=(task, devices[task % len(devices)]),
                name=f"actor-{task}",
                daemon=True,
            )
            for task in tasks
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

    def seconds(self) -> dict[str, float]:
        """What the average actor has spent on each of its jobs, and on waiting for the queue or weights."""
        return {
            f"actor_{job}": sum(watches[job].seconds for watches in self._watches) / len(self._threads)
            for job in ("wait", "environment", "network", "transport")
        }

    def raise_failure(self) -> None:
        """Raises, on the calling thread, the first error that ended an actor. Call it often."""
        for error in self._failures[:1]:
            if isinstance(error, RunError | InputError):
                raise error
            raise RunError(f"An actor failed with {type(error).__name__}: {error}") from error
        if hang := self._hangs.look(self._threads):
            raise RunError(hang)

    def _run(self, task: int, device: str) -> None:
        try:
            with tf.device(device):
                with self._building:  # Building Keras models and many environments is not thread-safe.
                    if self._stop.is_set():
                        return
                    actor = self._make_actor(task)
                with contextlib.closing(actor), contextlib.closing(self._make_writer()) as writer:
                    self._act(actor, writer)
        except BaseException as error:
            self._failures.append(error)

    def _act(self, actor: Actor, writer: UnrollWriter) -> None:
        settings, update = self._settings, -1
        waiting, sending = Stopwatch(), Stopwatch()
        self._watches.append(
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
                news = self._weights.after(update, _POLL_SECONDS if must_wait else 0)
            if news is not None:
                update, weights = news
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
