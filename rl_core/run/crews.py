"""The actors as the learner's loop sees them, whether they are its own threads or other processes."""

import contextlib
import functools
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from rl_core.acting.actor import make_actor
from rl_core.acting.gathering import Gathering
from rl_core.acting.pool import ActorPool
from rl_core.acting.roster import Roster, name_actors
from rl_core.acting.weights import WeightBoard
from rl_core.devices import devices_of
from rl_core.machine import allotted_cpus
from rl_core.run.state import Run
from rl_core.transport.notices import FAREWELL, WEIGHTS, WeightFormat
from rl_core.transport.server import UnrollServer

_POLL_SECONDS, _FAREWELL_SECONDS, _LATENESS_SECONDS = 0.1, 5.0, 10.0
_LEAST_FAREWELL_SECONDS = 1.5
# Posting weights may take a fifth of one core.
_REST_PER_SECOND_OF_POSTING = 4


class Crew(Protocol):
    def seconds(self) -> dict[str, float]:
        """What the average actor has spent, by job."""

    def has_batch(self, timeout: float) -> bool:
        """Whether one is there in time. Raises an actor's failure."""

    def take(self) -> np.ndarray:
        """That batch's records."""

    def figures(self) -> dict[str, float]: ...

    def why_stalled(self) -> str: ...


@contextlib.contextmanager
def open_crew(run: Run, server: UnrollServer, weights: WeightBoard) -> Iterator[Crew]:
    settings = run.settings
    assert settings.acting.num_actors, "The settings must be resolved."
    if not settings.placement.has_remote_actors:
        tasks, threads = range(settings.acting.num_actors), allotted_cpus() // settings.acting.num_actors
        make = functools.partial(
            make_actor, run.algorithm, run.network.spec, settings, run.progress.updates, max(1, threads)
        )
        with ActorPool(make, server.writer, weights, settings, tasks, devices_of(run.network)) as pool:
            yield _Threads(run, server, pool)
        return
    with contextlib.ExitStack() as stack:
        crew = _Processes(run, server, weights)
        stack.callback(crew.close)
        if run.start_actors:
            crew.raise_failure = stack.enter_context(
                run.start_actors(run.algorithm, settings, server.address)
            )
        else:
            run.console.say(_invitation(run, server))
        yield crew
        if run.progress.frames >= settings.run.total_frames:
            bid_farewell(server, crew.roster.present)


def bid_farewell(server: UnrollServer, actors: int) -> None:
    """Tells actors that the run is over, and gives so many a few seconds to hear it."""
    server.post(FAREWELL, np.ones(1, np.uint8))
    deadline = time.monotonic() + _FAREWELL_SECONDS
    time.sleep(
        _LEAST_FAREWELL_SECONDS
    )  # For those that have joined, but whose first unroll is still to come.
    while server.times_read(FAREWELL) < actors and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _invitation(run: Run, server: UnrollServer) -> str:
    acting = run.settings.acting
    address = f"{socket.gethostname()}:{server.port}" if acting.listen == "all" else server.address
    tasks = f"I, for each I below {acting.num_actors}" if acting.synchronous else "0, 1 and so on"
    reach = " Only this machine can, until you add --listen." if acting.listen == "loopback" else ""
    return f"Actors join with the same flags and --role=actor --address={address} --task={tasks}.{reach}"


class _Threads:
    def __init__(self, run: Run, server: UnrollServer, pool: ActorPool) -> None:
        self._size, self._server, self._pool = run.settings.acting.batch_size, server, pool

    def seconds(self) -> dict[str, float]:
        return self._pool.seconds()

    def has_batch(self, timeout: float) -> bool:
        self._pool.raise_failure()
        return self._server.wait_for(self._size, timeout)

    def take(self) -> np.ndarray:
        return self._server.take_records(self._size)

    def figures(self) -> dict[str, float]:
        return {}

    def why_stalled(self) -> str:
        return "an environment has probably hung. If it is only slow, raise --stall_seconds."


class _Processes:
    def __init__(self, run: Run, server: UnrollServer, weights: WeightBoard) -> None:
        acting = run.settings.acting
        assert acting.envs_per_actor, "The settings must be resolved."
        self._run, self._server = run, server
        self.roster = Roster(acting.envs_per_actor, run.console.say)
        self.raise_failure: Callable[[], None] = lambda: None
        self._update = run.progress.updates
        self._gathering = Gathering(acting, self._update) if acting.synchronous else None
        self._late_at: float | None = None
        self._closed = threading.Event()
        self._failures: list[Exception] = []
        self._poster = threading.Thread(target=self._post, args=(weights,), name="weights", daemon=True)
        self._poster.start()

    def seconds(self) -> dict[str, float]:
        return {"actor_wait": self.roster.seconds_waited}

    def has_batch(self, timeout: float) -> bool:
        self.raise_failure()
        for error in self._failures:
            raise error
        if self._gathering:
            return self._gather(self._gathering, timeout)
        return self._server.wait_for(self._run.settings.acting.batch_size, timeout)

    def take(self) -> np.ndarray:
        acting = self._run.settings.acting
        if gathering := self._gathering:
            self._update, self._late_at = self._update + 1, None
            self._gathering = Gathering(acting, self._update)
            return gathering.batch()
        records = self._server.take_records(acting.batch_size)
        self.roster.note(self._server.format.envelopes(records))
        self.roster.miss_the_silent()
        return records

    def figures(self) -> dict[str, float]:
        return {"actors": self.roster.present}

    def why_stalled(self) -> str:
        who = name_actors(self._gathering.missing) if self._gathering else "any actor"
        return f"nothing is coming from {who}. Check --address and --listen, or raise --stall_seconds."

    def close(self) -> None:
        self._closed.set()
        self._poster.join()

    def _gather(self, gathering: Gathering, timeout: float) -> bool:
        if self._server.wait_for(1, timeout):
            records = self._server.take_records(self._server.queued)
            envelopes = self._server.format.envelopes(records)
            self.roster.note(envelopes)
            gathering.add(records, envelopes)
        if not gathering.missing:
            return True
        # Until one actor has delivered there is no telling how long a rollout takes.
        if self._late_at is None and len(gathering.missing) < (self._run.settings.acting.num_actors or 0):
            self._late_at = time.monotonic() + _LATENESS_SECONDS
        elif self._late_at is not None and time.monotonic() > self._late_at:
            self._late_at = float("inf")
            patience = self._run.settings.run.stall_seconds
            self._run.console.say(f"Waiting for {name_actors(gathering.missing)}, for up to {patience:g} s.")
        return False

    def _post(self, weights: WeightBoard) -> None:
        """Actors fetch only what is new, so the pace of posts bounds the traffic."""
        settings, update = self._run.settings, -1
        weight_format = WeightFormat(self._run.network.variables)
        try:
            while not self._closed.is_set():
                if (news := weights.after(update, _POLL_SECONDS)) is None:
                    continue
                update, started = news[0], time.monotonic()
                self._server.post(WEIGHTS, weight_format.pack(*news))
                sending = self.roster.present * weight_format.size / settings.placement.weights_bandwidth
                if not settings.acting.synchronous:
                    self._closed.wait(
                        max(sending, _REST_PER_SECOND_OF_POSTING * (time.monotonic() - started))
                    )
        except Exception as error:
            self._failures.append(error)
