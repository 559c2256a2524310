"""A run from start to end: check the input, start or resume, learn, export."""

import threading
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from rl_core.algorithm import Algorithm, N, S
from rl_core.environments.factory import describe_environment
from rl_core.evaluation.description import Description, describe_policy
from rl_core.evaluation.export import export_policy
from rl_core.extras import unused_gpu_note
from rl_core.machine import allotted_cpus
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.run.checkpoints import Checkpoints
from rl_core.run.console import Console, short_count
from rl_core.run.files import local_path
from rl_core.run.folder import changes_on_resume, claim, new_folder, write_record
from rl_core.run.logs import has_logs
from rl_core.run.loop import Run, learn
from rl_core.run.native_output import divert_native_stderr
from rl_core.run.progress import Progress
from rl_core.run.replay_memory import describe_replay, memory_warning
from rl_core.run.warm_up import warm_up
from rl_core.runtime import configure_tensorflow
from rl_core.settings.fields import override
from rl_core.settings.resolve import resolve
from rl_core.settings.training import TrainingSettings
from rl_core.transport.listening import require_usable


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
    console = console or Console()
    requested = settings
    settings, network = prepare(algorithm, settings)
    learner = algorithm.make_learner(network, settings)

    run_dir = settings.run.run_dir
    folder = local_path(run_dir, "run_dir") if run_dir else new_folder(algorithm.name, network.spec.name)
    settings = override(settings, run_dir=str(folder))
    with claim(folder):
        changes = changes_on_resume(folder, algorithm.name, settings)
        checkpoints = Checkpoints(folder, console.say, network=network, learner=learner)
        is_resumed = has_logs(folder) or bool(checkpoints.newest_first())
        progress = checkpoints.resume() if is_resumed else Progress()
        write_record(folder, algorithm.name, settings)
        stop = stop or threading.Event()
        run = Run(algorithm, settings, folder, network, learner, checkpoints, progress, console, stop)
        _announce(run, requested, changes)

        with divert_native_stderr(folder / "libraries.log"):
            if not is_resumed:
                if not warm_up(run):
                    console.say("Stopped while warming up. The same command starts afresh.")
                    return _result(run)
                checkpoints.save(progress)
            if progress.frames < settings.run.total_frames:
                learn(run)
            result = _result(run)
            if result.finished:
                export_policy(network, result.description, folder / "export")
    if result.finished:
        console.say(f"Done after {progress.frames:,} frames. The policy is exported to {folder / 'export'}")
    else:
        console.say(f"Saved at {progress.frames:,} frames. To go on, run again with --run_dir={folder}")
    return result


def prepare(algorithm: Algorithm[S, N], settings: S) -> tuple[S, N]:
    """Refuses what cannot work. Returns the settings, resolved, and the network with its first weights."""
    spec = describe_environment(settings.environment)
    settings = resolve(settings, spec, allotted_cpus(), algorithm.passes(settings).training)
    require_usable(settings.acting.listen, settings.acting.port)
    assert settings.run.op_threads and settings.acting.num_actors and settings.model.shards
    configure_tensorflow(settings.run.op_threads, callers=settings.acting.num_actors + settings.model.shards)
    tf.keras.utils.set_random_seed(settings.run.seed)
    return settings, algorithm.make_network(spec, settings)


def _result(run: Run) -> TrainingResult:
    network, frames = run.network, run.progress.frames
    description = describe_policy(
        run.algorithm.name, run.settings.environment, network.spec, network.body.state_size, frames
    )
    return TrainingResult(
        run.folder, network, run.progress, frames >= run.settings.run.total_frames, description
    )


def _announce(run: Run, requested: TrainingSettings, changes: list[str]) -> None:
    acting, model, say = run.settings.acting, run.settings.model, run.console.say
    parameters = sum(weight.shape.num_elements() for weight in run.network.trainable_variables)
    say(
        f"{run.algorithm.name.upper()} on {run.network.spec.name}: {model.network}"
        f"{' with a recurrent core' if model.recurrent else ''}, {short_count(parameters)} parameters, "
        f"{acting.num_actors} × {acting.envs_per_actor} environments, "
        f"batches of {acting.batch_size} × {acting.unroll_length} steps"
    )
    say(f"Run folder: {run.folder}")
    if acting.batch_size != requested.acting.batch_size:
        say(
            f"Each batch takes an equal share from every environment, so --batch_size is {acting.batch_size}."
        )
    if requested.acting.envs_per_actor not in (None, acting.envs_per_actor):
        say(f"Each actor plays every task alike, so --envs_per_actor is {acting.envs_per_actor}.")
    for warning in memory_warning(acting.policy_lag * parameters * tf.float32.size, "policy_lag"):
        say(warning)
    if note := unused_gpu_note(bool(tf.config.list_physical_devices("GPU"))):
        say(note)
    if acting.listen != "loopback":
        say(f"Warning: --listen={acting.listen} lets other hosts reach Reverb, with no authentication.")
    if run.progress.updates:
        say(
            f"Resuming from {run.progress.frames:,} frames{', with ' if changes else ''}{', '.join(changes)}."
        )
    if needs := run.algorithm.replay(run.settings):
        for line in describe_replay(needs, run.network, run.settings, is_resumed=run.progress.updates > 0):
            say(line)
    for line in run.algorithm.describe(run.network.spec, run.settings, run.progress.updates > 0):
        say(line)
