"""A run from start to end: check the input, start or resume, learn, export."""

import contextlib
import errno
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from rl_core.algorithm import Algorithm
from rl_core.cluster.ray_extra import connect_to_ray, require_ray
from rl_core.devices import gpu_names
from rl_core.errors import InputError, RunError
from rl_core.evaluation.description import Description, describe_policy
from rl_core.evaluation.export import export_policy
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.run.announcement import announcement
from rl_core.run.checkpoints import Checkpoints
from rl_core.run.console import Console
from rl_core.run.crews import bid_farewell
from rl_core.run.earlier_recipe import keeping_run_dirs_recipe
from rl_core.run.folder import changes_on_resume, claim, folder_for, has_trained, write_record
from rl_core.run.loop import learn, open_server
from rl_core.run.native_output import divert_native_stderr
from rl_core.run.preparation import PLAIN, prepare, prepare_on_cpu
from rl_core.run.progress import Progress
from rl_core.run.state import Run, StartActors
from rl_core.run.warm_up import warm_up
from rl_core.settings.fields import override
from rl_core.settings.training import TrainingSettings


class TrainingResult(NamedTuple):
    folder: Path
    network: PolicyNetwork
    progress: Progress
    finished: bool
    """Whether the budget is spent. If not, the run was told to stop."""
    description: Description


def train(
    algorithm: Algorithm,
    settings: TrainingSettings,
    stop: threading.Event | None = None,
    console: Console | None = None,
) -> TrainingResult:
    """Trains in the settings' run folder, from its newest checkpoint if it has one.

    Raises:
        InputError: before anything is written, if the settings cannot work.
        RunError: if the run fails later. What it had learnt is saved first.
    """
    if settings.placement.role == "actor":
        raise InputError("An actor trains nothing. Start it from the launcher, with --role=actor.")
    stop, console = stop or threading.Event(), console or Console()
    settings = keeping_run_dirs_recipe(settings)
    if settings.placement.cluster == "ray":
        return _train_on_ray(algorithm, settings, stop, console)
    return train_here(algorithm, settings, stop, console)


def train_here(
    algorithm: Algorithm,
    requested: TrainingSettings,
    stop: threading.Event,
    console: Console,
    start_actors: StartActors | None = None,
) -> TrainingResult:
    settings, network = prepare(algorithm, requested)
    learner = algorithm.make_learner(network, settings)
    folder = folder_for(settings.run.run_dir, algorithm.name, network.spec.name)
    settings = override(settings, run_dir=str(folder))
    with claim(folder), _naming_what_ran_out():
        changes = changes_on_resume(folder, algorithm.name, settings)
        checkpoints = Checkpoints(folder, console.say, network=network, learner=learner)
        is_resumed = has_trained(folder)
        progress = checkpoints.resume() if is_resumed else Progress()
        write_record(folder, algorithm.name, settings, gpu_names(network))
        run = Run(
            algorithm, settings, folder, network, learner, checkpoints, progress, console, stop, start_actors
        )
        for line in announcement(run, requested, changes):
            console.say(line)

        # The server is up during the warm-up, so that remote actors know that the learner is there.
        with divert_native_stderr(folder / "libraries.log"):
            with open_server(run) as server:
                if not is_resumed:
                    if not warm_up(run):
                        console.say("Stopped while warming up. The same command starts afresh.")
                        return _result(algorithm, settings, folder, network, progress)
                    checkpoints.save(progress)
                if progress.frames < settings.run.total_frames:
                    learn(run, server)
                elif settings.placement.role == "learner":
                    bid_farewell(server, settings.acting.num_actors or 1)
            result = _result(algorithm, settings, folder, network, progress)
            if result.finished:
                export_policy(result.network, result.description, folder / "export")
    if result.finished:
        console.say(f"Done after {progress.frames:,} frames. The policy is exported to {folder / 'export'}")
    else:
        console.say(f"Saved at {progress.frames:,} frames. To go on, run again with --run_dir={folder}")
    return result


def _train_on_ray(
    algorithm: Algorithm, settings: TrainingSettings, stop: threading.Event, console: Console
) -> TrainingResult:
    """This process checks the run, then only relays what its learner says."""
    require_ray()
    resolved, network = prepare_on_cpu(algorithm, settings)
    with contextlib.closing(connect_to_ray(settings.placement.address, console)) as cluster:
        cluster.require_reachable(settings)
        folder = folder_for(settings.run.run_dir, algorithm.name, network.spec.name)
        cluster.train(train_here, algorithm, settings, network.spec, folder, stop)
    checkpoints = Checkpoints(folder, console.say, network=network)
    stored = checkpoints.newest_first()
    return _result(
        algorithm, resolved, folder, network, checkpoints.restore(stored)[1] if stored else Progress()
    )


def _result(
    algorithm: Algorithm, settings: TrainingSettings, folder: Path, network: PolicyNetwork, progress: Progress
) -> TrainingResult:
    if network.distribute_strategy.num_replicas_in_sync > 1 or override(settings, **PLAIN) != settings:
        weights = network.get_weights()
        network = algorithm.make_network(network.spec, override(settings, **PLAIN))
        network.set_weights(weights)
    description = describe_policy(
        algorithm.name, settings.environment, network.spec, network.body.state_size, progress.frames
    )
    return TrainingResult(
        folder, network, progress, progress.frames >= settings.run.total_frames, description
    )


@contextlib.contextmanager
def _naming_what_ran_out() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        if os.strerror(errno.ENOSPC) in error.message:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
        raise RunError(
            "The device has run out of memory. Lower --batch_size or --unroll_length, or add --replicas."
        ) from error
