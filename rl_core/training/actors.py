"""Connects a run's learner to its actors, whether they are its own threads or other processes."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import numpy as np

from rl_core.acting.actor import make_actor
from rl_core.acting.handshake import make_handshake
from rl_core.acting.threads import ActorThreads, LocalActors
from rl_core.acting.weights import WeightSource
from rl_core.algorithm import Algorithm
from rl_core.ops.devices import devices_of
from rl_core.settings.training import TrainingSettings
from rl_core.system.machine import allotted_cpus
from rl_core.system.seeds import Stream, derive_seed
from rl_core.system.streams import divert_native_stderr
from rl_core.training.run import Run
from rl_core.transport.backends import open_transport
from rl_core.transport.base import Transport
from rl_core.transport.records import RecordFormat

StartActors = Callable[
    [Algorithm, TrainingSettings, str], contextlib.AbstractContextManager[Callable[[], None]]
]
"""Starts remote actors for the learner at an address. It yields a function that raises their failures."""


class ActorGroup(Protocol):
    """All of a run's actors, as the learner's loop sees them."""

    def wait_for_batch(self, timeout: float) -> bool:
        """Returns whether a batch has arrived within `timeout` seconds. It raises an actor's failure."""

    def take_batch(self) -> np.ndarray:
        """Removes the batch that has arrived from the queue, and returns its records."""

    def seconds(self) -> dict[str, float]:
        """Returns the time that the average actor has spent so far, by job."""

    def metrics(self) -> dict[str, float]:
        """Returns scalars to log beside the learner's."""

    def why_stalled(self) -> str:
        """Returns the likely cause and the remedy, for when no batch comes."""


def transport_for(run: Run) -> Transport:
    """Opens the run's transport. Only Reverb's can reach other processes."""
    settings, network = run.settings, run.network
    replay = None if run.learner.keeps_replay else run.algorithm.replay(settings)
    record_format = RecordFormat(network.spec, network.body.state_size, settings.acting.unroll_length)
    is_remote = settings.placement.has_remote_actors
    handshake = make_handshake(run.algorithm.name, settings, network) if is_remote else None
    seed = derive_seed(settings.run.seed, Stream.TRANSPORT, run.progress.updates)
    return open_transport(record_format, settings.acting, replay, seed, handshake)


def open_actors(
    run: Run, transport: Transport, weights: WeightSource, start_actors: StartActors | None
) -> contextlib.AbstractContextManager[ActorGroup]:
    """Returns a context in which the actors play. `start_actors` is a cluster's, if one places them."""
    if run.settings.placement.has_remote_actors:
        return _remote_actors(run, transport, weights, start_actors)
    return _local_actors(run, transport, weights)


@contextlib.contextmanager
def _local_actors(run: Run, transport: Transport, weights: WeightSource) -> Iterator[ActorGroup]:
    settings, count = run.settings, run.settings.acting.layout.actors
    emulator_threads = max(1, allotted_cpus() // count)
    make = functools.partial(
        make_actor,
        run.algorithm,
        run.network.spec,
        settings,
        run.progress.updates,
        emulator_threads,
        workers=run.learner.workers,
        building=threading.Lock(),
    )
    devices = devices_of(run.network)
    with ActorThreads(make, transport.writer, weights, settings, range(count), devices) as threads:
        yield LocalActors(threads, transport.queue, settings.acting.batch_size)


def dismiss_actors(run: Run) -> None:
    """Tells any actors that wait for a finished run's learner that they may exit."""
    if run.settings.placement.role != "learner":
        return
    from rl_core.acting.remote import announce_shutdown
    from rl_core.transport.reverb.server import ReverbTransport

    with divert_native_stderr(Path(os.devnull)), contextlib.closing(transport_for(run)) as transport:
        assert isinstance(transport, ReverbTransport)
        announce_shutdown(transport, run.settings.acting.layout.actors)


@contextlib.contextmanager
def _remote_actors(
    run: Run, transport: Transport, weights: WeightSource, start_actors: StartActors | None
) -> Iterator[ActorGroup]:
    # These load Reverb, which a run in one process can do without.
    from rl_core.acting.remote import RemoteActors, announce_shutdown, joining_instructions
    from rl_core.transport.reverb.notices import WeightFormat
    from rl_core.transport.reverb.server import ReverbTransport

    assert isinstance(transport, ReverbTransport)
    settings, weight_format = run.settings, WeightFormat(run.network.variables)
    with contextlib.ExitStack() as stack:
        actors = RemoteActors(
            transport, weights, weight_format, settings, run.progress.updates, run.console.say
        )
        stack.callback(actors.close)
        if start_actors:
            actors.raise_failure = stack.enter_context(
                start_actors(run.algorithm, settings, transport.address)
            )
        else:
            run.console.say(joining_instructions(transport, settings.acting))
        yield actors
        if run.is_finished:
            announce_shutdown(transport, actors.registry.active)
