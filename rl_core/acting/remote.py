"""The learner's side of actors in other processes: it posts weights, and collects their unrolls."""

import socket
import threading
import time
from collections.abc import Callable, Iterable

import numpy as np

from rl_core.acting.registry import ActorRegistry, SynchronousBatch
from rl_core.acting.weights import WeightSource
from rl_core.settings.training import ActingSettings, TrainingSettings
from rl_core.transport.reverb.notices import SHUTDOWN, WEIGHTS, WeightFormat
from rl_core.transport.reverb.server import ReverbTransport

_POLL_SECONDS, _LATENESS_SECONDS = 0.1, 10.0
_LEAST_SHUTDOWN_SECONDS, _MOST_SHUTDOWN_SECONDS = 1.5, 5.0
# Posting weights may take a fifth of one core.
_REST_PER_SECOND_OF_POSTING = 4


class RemoteActors:
    """The `ActorGroup` of a run whose actors are other processes."""

    def __init__(
        self,
        transport: ReverbTransport,
        weights: WeightSource,
        weight_format: WeightFormat,
        settings: TrainingSettings,
        first_update: int,
        say: Callable[[str], None],
    ) -> None:
        self._transport, self._settings, self._say = transport, settings, say
        self.registry = ActorRegistry(settings.acting.layout.envs_per_actor, say)
        self.raise_failure: Callable[[], None] = lambda: None
        """Set by a cluster that starts the actors, and so knows when one fails."""
        self._update = first_update
        self._batch = SynchronousBatch(settings.acting, first_update) if settings.acting.synchronous else None
        self._late_at: float | None = None
        self._closed = threading.Event()
        self._failures: list[Exception] = []
        self._poster = threading.Thread(
            target=self._post_weights, args=(weights, weight_format), name="weights", daemon=True
        )
        self._poster.start()

    def wait_for_batch(self, timeout: float) -> bool:
        self.raise_failure()
        for error in self._failures:
            raise error
        if self._batch:
            return self._fill(self._batch, timeout)
        return self._transport.queue.wait_for(self._settings.acting.batch_size, timeout)

    def take_batch(self) -> np.ndarray:
        acting = self._settings.acting
        if batch := self._batch:
            self._update, self._late_at = self._update + 1, None
            self._batch = SynchronousBatch(acting, self._update)
            return batch.records()
        records = self._transport.queue.take(acting.batch_size)
        self.registry.note(self._transport.format.headers(records))
        self.registry.mark_inactive_actors()
        return records

    def seconds(self) -> dict[str, float]:
        return {"actor_wait": self.registry.seconds_waited}

    def metrics(self) -> dict[str, float]:
        return {"actors": self.registry.active}

    def why_stalled(self) -> str:
        who = _name_actors(self._batch.missing) if self._batch else "any actor"
        return f"nothing is coming from {who}. Check --address and --listen, or raise --stall_seconds."

    def close(self) -> None:
        self._closed.set()
        self._poster.join()

    def _fill(self, batch: SynchronousBatch, timeout: float) -> bool:
        """Adds whatever has arrived to `batch`, and returns whether it is complete."""
        queue = self._transport.queue
        if queue.wait_for(1, timeout):
            records = queue.take(queue.size)
            headers = self._transport.format.headers(records)
            self.registry.note(headers)
            batch.add(records, headers)
        if not batch.missing:
            return True
        # Until one actor has delivered there is no telling how long a rollout takes.
        if self._late_at is None and len(batch.missing) < self._settings.acting.layout.actors:
            self._late_at = time.monotonic() + _LATENESS_SECONDS
        elif self._late_at is not None and time.monotonic() > self._late_at:
            self._late_at, seconds = float("inf"), self._settings.run.stall_seconds
            self._say(f"Waiting for {_name_actors(batch.missing)}, for up to {seconds:g} s.")
        return False

    def _post_weights(self, weights: WeightSource, weight_format: WeightFormat) -> None:
        """Posts new weights until closed. Actors fetch only new ones, so its pace bounds the traffic."""
        settings, update = self._settings, -1
        try:
            while not self._closed.is_set():
                if (latest := weights.after(update, _POLL_SECONDS)) is None:
                    continue
                update, started = latest[0], time.monotonic()
                self._transport.notices.post(WEIGHTS, weight_format.pack(*latest))
                sending = self.registry.active * weight_format.size / settings.placement.weights_bandwidth
                if not settings.acting.synchronous:
                    resting = _REST_PER_SECOND_OF_POSTING * (time.monotonic() - started)
                    self._closed.wait(max(sending, resting))
        except Exception as error:
            self._failures.append(error)


def announce_shutdown(transport: ReverbTransport, actors: int) -> None:
    """Posts the shutdown notice, and waits a few seconds for that many `actors` to read it."""
    transport.notices.post(SHUTDOWN, np.ones(1, np.uint8))
    deadline = time.monotonic() + _MOST_SHUTDOWN_SECONDS
    # Some may have joined, with their first unroll still to come.
    time.sleep(_LEAST_SHUTDOWN_SECONDS)
    while transport.notices.times_read(SHUTDOWN) < actors and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def joining_instructions(transport: ReverbTransport, settings: ActingSettings) -> str:
    """Returns the line that tells the user how to start actors."""
    address = f"{socket.gethostname()}:{transport.port}" if settings.listen == "all" else transport.address
    indices = f"I, for each I below {settings.num_actors}" if settings.synchronous else "0, 1 and so on"
    reach = " Only this machine can, until you add --listen." if settings.listen == "loopback" else ""
    return f"Actors join with the same flags and --role=actor --address={address} --task={indices}.{reach}"


def _name_actors(indices: Iterable[int]) -> str:
    numbers = [str(index) for index in indices]
    shown = ", ".join(numbers[:10]) + (f" and {len(numbers) - 10} more" if len(numbers) > 10 else "")
    return f"actor{'s' if len(numbers) > 1 else ''} {shown}"
