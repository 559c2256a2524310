"""What a run prints before it starts."""

from collections.abc import Iterator, Mapping

import tensorflow as tf

from rl_core.ops.devices import describe_devices
from rl_core.settings.bonus import ExploringSettings
from rl_core.settings.fields import flat_values, format_value, listed, override
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import short_count
from rl_core.system.plugins import is_ambiguous
from rl_core.training.choices import describe_choices
from rl_core.training.memory import describe_replay, memory_warning
from rl_core.training.resolve import chosen_for_spaces
from rl_core.training.run import Run
from rl_core.transport.backends import uses_reverb

_LARGEST_LAG_SHARE = 0.15


def already_finished(frames: int, changes: Mapping[str, str], settings: TrainingSettings) -> str:
    """Returns the line for a run or a population that has nothing left to train."""
    others = [change for name, change in changes.items() if name != "total_frames"]
    unused = f" Not applied: {', '.join(others)}." if others else ""
    limit = "total_frames" if frames >= settings.run.total_frames else "stop_at_return"
    return f"It has finished already, at {frames:,} frames.{unused} To train on, raise --{limit}."


def start_up_summary(run: Run, requested: TrainingSettings, inherited: str | None = None) -> Iterator[str]:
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
    if inherited:
        yield inherited
    environment = settings.environment
    for reference in filter(
        is_ambiguous, [environment.env, model.network or "", *listed(environment.wrappers)]
    ):
        yield (
            f"Note: {reference.partition(':')[2]} cannot be recorded in full, so a resume or a report cannot "
            "tell it from another. Use a named function, with its arguments in env_kwargs or a partial."
        )
    yield from describe_choices(run.network, settings)
    yield from _describe_bonus(run)
    if chosen := chosen_for_spaces(requested, run.network.spec):
        flags = " ".join(f"--{name}={format_value(value)}" for name, value in chosen.items())
        yield f"Chosen for these spaces: {flags}"
    updates = settings.run.total_frames // (
        acting.batch_size * acting.unroll_length * run.network.spec.frames_per_step
    )
    if acting.policy_lag > _LARGEST_LAG_SHARE * max(1, updates):
        yield (
            f"Warning: --policy_lag={acting.policy_lag} is a large part of the run's {updates:,} updates, so "
            "the actors will see little of what is learnt, and the critic may diverge. Raise --total_frames "
            "or lower the lag."
        )
    yield from describe_devices(run.network, settings)
    if acting.batch_size != requested.acting.batch_size:
        yield f"A batch takes an equal share from each environment, so --batch_size is {acting.batch_size}."
    if requested.acting.envs_per_actor not in (None, acting.envs_per_actor):
        yield f"Each actor plays every task alike, so --envs_per_actor is {acting.envs_per_actor}."
    is_networked = acting.port or acting.listen != "loopback"
    yield from memory_warning(acting.policy_lag * parameters * tf.float32.size, "policy_lag")
    if settings.placement.address and not settings.placement.has_remote_actors:
        yield "Warning: this is a whole run, so --address is not used. An actor needs --role=actor."
    if not uses_reverb(acting.transport):
        yield "Transport: memory" + (", so --port and --listen are not used" if is_networked else "")
    elif acting.listen != "loopback":
        yield (
            f"Warning: --listen={acting.listen} lets other hosts reach Reverb, with no authentication. "
            "Whoever can reach it can read and change the run's data and weights."
        )
    if is_resumed:
        altered = f", with {', '.join(run.record.changes.values())}" if run.record.changes else ""
        yield f"Resuming from {run.progress.frames:,} frames{altered}."
        yield from _changed_schedules(run)
        before, now = (
            run.record.earlier and run.record.earlier.code.get("learner"),
            type(run.learner).__name__,
        )
        if before not in (None, now):
            yield f"Warning: it has trained with {before} so far, and goes on with {now}."
    if needs := run.algorithm.replay(settings):
        stored_as = override(settings, transport="memory") if run.learner.keeps_replay else settings
        yield from describe_replay(needs, run.network, stored_as)
    yield from run.algorithm.describe(run.network.spec, settings, is_resumed)


def _describe_bonus(run: Run) -> Iterator[str]:
    settings, exploration = run.settings, getattr(run.learner, "exploration", None)
    if not isinstance(settings, ExploringSettings):
        return
    if settings.has_bonus and exploration is not None:
        yield (
            f"Bonus: {settings.exploration.bonus}, with --bonus_scaling={exploration.scaling} "
            f"{'--centre_bonus ' * exploration.is_centred}"
            f"--intrinsic_coefficient={settings.intrinsic_coefficient:g}"
        )
        if family := run.network.family:
            yield f"Family: {family.arms} policies, which weigh the bonus from 0 up to that coefficient"
    elif settings.intrinsic_coefficient:
        yield "Warning: --intrinsic_coefficient is not used without a bonus. Choose one with --bonus."
    elif settings.exploration.is_added and settings.predictor.has_buffer:
        yield "Warning: --sampler and --buffer_rollouts are not used without a bonus. Try --bonus=rnd."


def _changed_schedules(run: Run) -> Iterator[str]:
    """Yields a line for each scheduled value that the changed settings move at once."""

    def scheduled(settings: TrainingSettings) -> dict[str, float]:
        values, spent = flat_values(settings), min(1.0, run.frames / settings.run.total_frames)
        rate = values["learning_rate"] * (1 - spent * values["anneal_learning_rate"])
        cost = values.get("entropy_cost", 0) * values.get("entropy_decay", 1) ** spent
        return {"learning rate": rate, "entropy cost": cost}

    before = scheduled(run.record.earlier.settings(run.settings)) if run.record.earlier else {}
    for name, now in scheduled(run.settings).items():
        if before.get(name, now) != now:
            yield f"The {name} was {before[name]:.2g}, and will be {now:.2g}."
