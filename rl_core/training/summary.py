"""What a run prints before it starts."""

from collections.abc import Iterator, Mapping

import tensorflow as tf

from rl_core.ops.devices import describe_devices
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import short_count
from rl_core.training.memory import describe_replay, memory_warning
from rl_core.training.run import Run


def already_finished(frames: int, changes: Mapping[str, str]) -> str:
    """Returns the line for a run or a population that has nothing left to train."""
    others = [change for name, change in changes.items() if name != "total_frames"]
    unused = f" Not applied: {', '.join(others)}." if others else ""
    return f"It has finished already, at {frames:,} frames.{unused} To train on, raise --total_frames."


def start_up_summary(run: Run, requested: TrainingSettings) -> Iterator[str]:
    """Yields lines on what will train and where, with any setting that start-up had to adjust."""
    settings, is_resumed = run.settings, run.progress.updates > 0
    acting, model = settings.acting, settings.model
    parameters = sum(weight.shape.num_elements() for weight in run.network.trainable_variables)
    environments = f"{acting.num_actors} × {acting.envs_per_actor} environments"
    if settings.placement.role == "learner" and not acting.synchronous:
        environments = f"{acting.envs_per_actor} environments in each actor"
    yield (
        f"{run.algorithm.name.upper()} on {run.network.spec.name}: {model.network}"
        f"{' with a recurrent core' if model.recurrent else ''}, {short_count(parameters)} parameters, "
        f"{environments}, batches of {acting.batch_size} × {acting.unroll_length} steps"
    )
    yield f"Run folder: {run.folder}"
    yield from describe_devices(run.network, settings)
    if acting.batch_size != requested.acting.batch_size:
        yield f"A batch takes an equal share from each environment, so --batch_size is {acting.batch_size}."
    if requested.acting.envs_per_actor not in (None, acting.envs_per_actor):
        yield f"Each actor plays every task alike, so --envs_per_actor is {acting.envs_per_actor}."
    yield from memory_warning(acting.policy_lag * parameters * tf.float32.size, "policy_lag")
    if settings.placement.address and not settings.placement.has_remote_actors:
        yield "Warning: this is a whole run, so --address is not used. An actor needs --role=actor."
    if acting.listen != "loopback":
        yield (
            f"Warning: --listen={acting.listen} lets other hosts reach Reverb, with no authentication. "
            "Whoever can reach it can read and change the run's data and weights."
        )
    if is_resumed:
        altered = f", with {', '.join(run.record.changes.values())}" if run.record.changes else ""
        yield f"Resuming from {run.progress.frames:,} frames{altered}."
    if needs := run.algorithm.replay(settings):
        yield from describe_replay(needs, run.network, settings, is_resumed)
    yield from run.algorithm.describe(run.network.spec, settings, is_resumed)
