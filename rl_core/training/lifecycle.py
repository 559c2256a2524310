"""A run from start to end. Training, a population's members and the benchmark all take these steps:

setup = set_up(algorithm, settings)                   # resolve the settings, build the learner
with open_run(setup, folder, stop, console) as run:   # lock the folder, and start or resume
    learn(run)                                        # warm up if it is new, update, log and save
"""

import contextlib
import errno
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from rl_core.algorithm import Algorithm
from rl_core.errors import InputError, RunError
from rl_core.evaluation.description import Description, describe_policy, read_description
from rl_core.evaluation.export import export_run, require_replaceable
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.devices import gpu_names
from rl_core.settings.fields import override
from rl_core.settings.training import PLAIN, TrainingSettings
from rl_core.storage.checkpoints import Checkpoints, Progress
from rl_core.storage.folder import EXPORT, NATIVE_LOG, folder_for, has_trained, is_export_due, lock_folder
from rl_core.storage.record import PendingRecord, read_record, record_early_end, require_resumable
from rl_core.system.console import Console, divert_native_stderr
from rl_core.training.actors import StartActors, dismiss_actors
from rl_core.training.callbacks import Callback, MarkExportDue
from rl_core.training.loop import learn
from rl_core.training.run import Run
from rl_core.training.setup import Setup, set_up
from rl_core.training.summary import already_finished, start_up_summary


class TrainingResult(NamedTuple):
    """What training returns: the run's folder, final network and progress."""

    folder: Path
    network: PolicyNetwork
    progress: Progress
    finished: bool
    """Whether the budget is spent. If not, the run was told to stop."""
    description: Description


@contextlib.contextmanager
def open_run(setup: Setup, folder: Path, stop: threading.Event, console: Console) -> Iterator[Run]:
    """Locks `folder`, and yields the run in it: a new one, or one restored from its newest checkpoint.

    A new run's record is written at once. A resumed run's stays until it has saved an update.
    """
    algorithm, settings, network, learner = setup
    with lock_folder(folder), _explain_resource_errors():
        require_resumable(folder, algorithm.name, settings)
        checkpoints = Checkpoints(folder, console.say, network=network, learner=learner)
        is_resumed = has_trained(folder)
        progress = checkpoints.resume() if is_resumed else Progress()
        earlier = read_record(folder).up_to(progress.frames) if progress.frames else None
        record = PendingRecord(folder, algorithm.name, settings, earlier, progress.frames, gpu_names(network))
        if not is_resumed:
            record.write()
        yield Run(*setup, folder, record, checkpoints, progress, console, stop)


def train_here(
    algorithm: Algorithm,
    requested: TrainingSettings,
    stop: threading.Event,
    console: Console,
    callbacks: Sequence[Callback] = (),
    start_actors: StartActors | None = None,
) -> TrainingResult:
    """Trains with the learner in this process, and exports the policy once the budget is spent."""
    setup = set_up(algorithm, requested)
    folder = folder_for(requested.run.run_dir, algorithm.name, setup.network.spec.name)
    with open_run(setup, folder, stop, console) as run:
        if run.is_finished:
            console.say(already_finished(run.progress.frames, run.record.changes))
            record_early_end(folder, run.settings, run.progress.frames)
            dismiss_actors(run)
        else:
            require_replaceable(folder / EXPORT)
            for line in start_up_summary(run, requested):
                console.say(line)
            learn(run, [MarkExportDue(), *callbacks], start_actors)
        result = training_result(algorithm, run.settings, folder, run.network, run.progress)
        if run.is_finished and is_export_due(folder):
            with divert_native_stderr(folder / NATIVE_LOG):
                export_run(result.network, result.description, folder)
        console.say(_last_line(run))
    return result


def training_result(
    algorithm: Algorithm, settings: TrainingSettings, folder: Path, network: PolicyNetwork, progress: Progress
) -> TrainingResult:
    """Returns a run's result, with a network that runs anywhere: on one device, in float32, without XLA."""
    # The record's settings, since others may have been asked for that never trained.
    trained = read_record(folder).settings(settings) if progress.updates else settings
    plain = override(trained, run_dir=settings.run.run_dir, **PLAIN)
    if network.distribute_strategy.num_replicas_in_sync > 1 or plain != settings:
        weights = network.get_weights()
        network = algorithm.make_network(network.spec, plain)
        network.set_weights(weights)
    description = describe_policy(
        algorithm.name, settings.environment, network.spec, network.body.state_size, progress.frames
    )
    return TrainingResult(
        folder, network, progress, progress.frames >= settings.run.total_frames, description
    )


def _last_line(run: Run) -> str:
    if run.is_finished:
        done, export = f"Done after {run.progress.frames:,} frames.", run.folder / EXPORT
        with contextlib.suppress(InputError):
            if (frames := read_description(export)["frames"]) != run.progress.frames:
                return f"{done} {export} holds the policy of {frames:,}, which launchers.export can replace."
        return f"{done} The policy is exported to {export}"
    if not run.checkpoints.newest_first():
        return "Stopped while warming up. The same command starts afresh."
    return f"Saved at {run.progress.frames:,} frames. To go on, run again with --run_dir={run.folder}"


@contextlib.contextmanager
def _explain_resource_errors() -> Iterator[None]:
    """Tells a full disk from a full device, for which TensorFlow has one error."""
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        if os.strerror(errno.ENOSPC) in error.message:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
        raise RunError(
            "The device has run out of memory. Lower --batch_size or --unroll_length, or add --replicas."
        ) from error
