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
from rl_core.environments.specs import describe_spaces
from rl_core.errors import InputError, RunError
from rl_core.evaluation.description import Description, describe_policy, read_description, trained_spaces
from rl_core.evaluation.export import export_run, require_replaceable
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.devices import gpu_names
from rl_core.settings.fields import override
from rl_core.settings.training import PLAIN, TrainingSettings
from rl_core.storage.checkpoints import Checkpoints, Progress
from rl_core.storage.code import describe_code
from rl_core.storage.folder import EXPORT, NATIVE_LOG, folder_for, has_trained, is_export_due, lock_folder
from rl_core.storage.record import (
    PendingRecord,
    read_record,
    record_early_end,
    require_resumable,
    require_same_spaces,
)
from rl_core.system.console import Console, format_score
from rl_core.system.streams import divert_native_stderr
from rl_core.training.actors import StartActors, dismiss_actors
from rl_core.training.callbacks import Callback, user_callbacks
from rl_core.training.loop import learn
from rl_core.training.recorder import MarkExportDue
from rl_core.training.run import Run, StopRequest, plain_copy
from rl_core.training.setup import Setup, set_up
from rl_core.training.summary import already_finished, start_up_summary


class TrainingResult(NamedTuple):
    """What training returns: the run's folder, final network and progress."""

    folder: Path
    network: PolicyNetwork
    progress: Progress
    finished: bool
    """Whether the budget is spent or the goal reached. If not, the run was told to stop."""
    description: Description


@contextlib.contextmanager
def open_run(setup: Setup, folder: Path, stop: threading.Event, console: Console) -> Iterator[Run]:
    """Locks `folder`, and yields the run in it: a new one, or one restored from its newest checkpoint.

    A new run's record is written at once. A resumed run's stays until it has saved an update.
    """
    algorithm, settings, network, learner = setup[:4]
    with lock_folder(folder), _explain_resource_errors():
        require_resumable(folder, algorithm.name, settings)
        checkpoints = Checkpoints(folder, console.say, network=network, learner=learner)
        spaces = describe_spaces(network.spec)
        stored = read_record(folder) if has_trained(folder) else None
        if stored:
            require_same_spaces(folder, trained_spaces(folder, stored), spaces, network.spec.name)
        progress = checkpoints.resume() if stored else Progress()
        record = PendingRecord(
            folder,
            algorithm.name,
            settings,
            stored.up_to(progress.frames) if stored and progress.frames else None,
            progress.frames,
            gpu_names(network),
            spaces=spaces,
            code=describe_code(algorithm, settings, learner, stored),
            automatic=setup.automatic,
        )
        if not stored:
            record.write()
        yield Run(*setup[:4], folder, record, checkpoints, progress, console, StopRequest(stop))


def train_here(
    algorithm: Algorithm,
    requested: TrainingSettings,
    stop: threading.Event,
    console: Console,
    callbacks: Sequence[Callback | type[Callback]] = (),
    start_actors: StartActors | None = None,
    placed: Sequence[str] = (),
) -> TrainingResult:
    """Trains with the learner in this process, and exports the policy once the run has finished.

    A cluster gives `start_actors`, and names in `placed` the automatic settings that it has chosen.
    """
    hooks = user_callbacks(requested.steering.callbacks, callbacks)
    setup = set_up(algorithm, requested)
    setup = setup._replace(automatic=(*setup.automatic, *placed))
    folder = folder_for(requested.run.run_dir, algorithm.name, setup.network.spec.name)
    with open_run(setup, folder, stop, console) as run:
        with contextlib.ExitStack() as ending:
            for hook in reversed(hooks):
                ending.callback(hook.on_end, run)
            if run.is_finished:
                console.say(already_finished(run.frames, run.record.changes, run.settings))
                record_early_end(folder, run.settings, run.frames)
                dismiss_actors(run)
            else:
                require_replaceable(folder / EXPORT)
                for line in start_up_summary(run, requested, setup.inherited):
                    console.say(line)
                learn(run, [MarkExportDue(), *hooks], start_actors)
            result = training_result(algorithm, run.settings, folder, run.network, run.progress)
            if run.is_finished and is_export_due(folder):
                with divert_native_stderr(folder / NATIVE_LOG):
                    export_run(result.network, result.description, folder)
        for hook in hooks:
            hook.raise_failure(run)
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
        network = plain_copy(algorithm, network, plain)
    description = describe_policy(
        algorithm.name, settings.environment, network.spec, network.body.state_size, progress.frames
    )
    return TrainingResult(folder, network, progress, progress.has_finished(settings), description)


def _last_line(run: Run) -> str:
    if run.is_finished:
        reached = run.progress.reached_return
        goal = "" if reached is None else f", at a return of {format_score(reached)}"
        done, export = f"Done after {run.progress.frames:,} frames{goal}.", run.folder / EXPORT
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
