"""Fills in the settings that depend on the machine and the environment."""

import math
from typing import TypeVar

from rl_core.bonuses.registry import usual_coefficient
from rl_core.environments.action_specs import BoxActions, parts_of
from rl_core.environments.factory import is_written_in_python
from rl_core.environments.layout import interpreted, needs_scale, scales_for
from rl_core.environments.random_play import probe, reports_rooms
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError
from rl_core.settings.bonus import ExploringSettings
from rl_core.settings.fields import flat_values, override
from rl_core.settings.placement import LEARNER_PORT, PlacementSettings, split_address
from rl_core.settings.training import (
    HALVING_TORSOS,
    PICTURE_RATE,
    VECTOR_RATE,
    ActingSettings,
    EnvironmentSettings,
    TrainingSettings,
    may_pool,
)

S = TypeVar("S", bound=TrainingSettings)

# Below this, the fixed cost of a network call outweighs what another actor thread gains.
_MIN_ENVS_PER_ACTOR = 8
# On a GPU a few large batches beat many small ones. These few overlap emulation with inference.
_ACTORS_PER_GPU = 4
# Each shard adds a copy of the torso to the graph, and a whole gradient to sum.
_MAX_SHARDS, _MIN_STEPS_PER_SHARD = 8, 40
# Below this, what workers save goes to starting them and to talking with them.
_SLOW_STEP_SECONDS = 250e-6


def environment_to_play(settings: TrainingSettings) -> EnvironmentSettings:
    """Returns the environment's settings, with the frames that suit the network if that is left open."""
    if settings.environment.halve_frames is None:
        return override(settings.environment, halve_frames=settings.model.network in HALVING_TORSOS)
    return settings.environment


def resolve(settings: S, spec: EnvironmentSpec, cpus: int, updates_per_batch: float = 1, gpus: int = 0) -> S:
    """Returns `settings` with the automatic values chosen for this environment and hardware."""
    acting, placement = settings.acting, settings.placement
    shares_gpu = gpus and not placement.has_remote_actors
    num_actors, envs_per_actor = _actor_layout(acting, cpus, _ACTORS_PER_GPU * gpus if shares_gpu else cpus)
    # Each actor plays every task in step, so all get the same frames however fast the actors are.
    envs_per_actor += -envs_per_actor % max(1, len(spec.tasks))
    batch_size = acting.batch_size
    if acting.synchronous:
        # Every environment must give each batch the same number of unrolls, or some would go stale.
        num_envs = num_actors * envs_per_actor
        batch_size = num_envs * (1 if acting.one_unroll_each else max(1, batch_size // num_envs))
    is_image = interpreted(spec.observation, settings.model).is_image
    network = settings.model.network or (settings.model.image_torso if is_image else "mlp")
    network_cpus = 1 if gpus else _network_cpus(network, updates_per_batch, cpus, placement)
    steps = batch_size * acting.unroll_length
    shards = settings.model.shards or max(1, min(network_cpus, _MAX_SHARDS, steps // _MIN_STEPS_PER_SHARD))
    if placement.role == "actor":
        shards = 1
    is_several_games = bool(spec.tasks) and spec.observation.is_frame_stack
    suits_xla = bool(gpus) and not (acting.synchronous and may_pool(network))
    return override(
        override(
            settings,
            **chosen_for_spaces(settings, spec),
            **_bonus_weight(settings),
            **settings.implied_values(),
        ),
        env=spec.name,
        full_action_space=settings.environment.full_action_space or is_several_games,
        network=network,
        num_actors=num_actors,
        envs_per_actor=envs_per_actor,
        batch_size=batch_size,
        shards=shards,
        op_threads=settings.run.op_threads or max(1, network_cpus // shards),
        xla=suits_xla if settings.model.xla is None else settings.model.xla,
        prefetch_batches=_prefetch_batches(acting, gpus),
        port=acting.port or _default_port(placement),
    )


def resolve_from_play(settings: S, spec: EnvironmentSpec, cpus: int) -> S:
    """Returns resolved `settings`, with the values that only a moment of real play can tell."""
    environment, leaves = settings.environment, spec.observation.inputs
    wants_scale = settings.model.observation_scale is None and any(needs_scale(leaf.spec) for leaf in leaves)
    placement, processes = settings.placement, environment.env_processes
    if placement.role == "learner" or not is_written_in_python(environment.env):
        processes = 0
    if processes is None and cpus == 1:
        processes = 0
    # Only a step shows whether there are masks, and that must be known before any work starts.
    if wants_scale or processes is None or environment.action_masks:
        seen = probe(environment)
        if wants_scale:
            settings = override(settings, observation_scale=scales_for(leaves, seen.peaks))
        if processes is None:
            count = settings.acting.layout.environments
            processes = min(cpus, count) if seen.step_seconds >= _SLOW_STEP_SECONDS and count > 1 else 0
    draws_by_room = isinstance(settings, ExploringSettings) and settings.draws_by_room
    if draws_by_room and not reports_rooms(environment):
        raise InputError(
            f"--sampler=rooms needs rooms, and {spec.name} reports none. Put the room in info['room'], or "
            "choose another sampler. Montezuma's Revenge and Pitfall report theirs with --count_rooms."
        )
    return override(settings, env_processes=processes)


def chosen_for_spaces(settings: TrainingSettings, spec: EnvironmentSpec) -> dict[str, object]:
    """Returns the values of those hyperparameters that `settings` leave to follow the spaces."""
    is_continuous = any(isinstance(part.spec, BoxActions) for part in parts_of(spec.action))
    choices = {
        "learning_rate": PICTURE_RATE
        if interpreted(spec.observation, settings.model).is_image
        else VECTOR_RATE,
        "mlp_activation": "relu" if is_continuous else "tanh",
        "normalise_advantages": is_continuous,
        "halve_frames": spec.observation.is_halved,
    }
    return {
        name: choices[name]
        for name, value in flat_values(settings).items()
        if value is None and name in choices
    }


def _bonus_weight(settings: TrainingSettings) -> dict[str, float]:
    if not isinstance(settings, ExploringSettings):
        return {}
    name, asked = settings.exploration.bonus, settings.intrinsic_coefficient
    if name == "none":
        # PPO's loss goes by the coefficient. Elsewhere it stays as it is, and start-up warns if it is set.
        return {} if settings.exploration.is_added else {"intrinsic_coefficient": 0.0}
    return {"intrinsic_coefficient": usual_coefficient(settings.exploration)} if asked is None else {}


def _prefetch_batches(acting: ActingSettings, gpus: int) -> int:
    if acting.synchronous:  # No batch is played before the update that it waits for.
        return 0
    return 2 * bool(gpus) if acting.prefetch_batches is None else acting.prefetch_batches


def _default_port(placement: PlacementSettings) -> int | None:
    return (split_address(placement.address)[1] or LEARNER_PORT) if placement.role == "learner" else None


def _network_cpus(network: str, updates_per_batch: float, cpus: int, placement: PlacementSettings) -> int:
    """Returns the number of CPUs for the learner's network.

    Sharing an update wastes some CPU, so the learner gets all cores only where it is the bottleneck.
    """
    if network == "mlp":
        return 1
    is_alone = placement.has_remote_actors or placement.role == "actor"
    is_bottleneck = network == "deep" or (updates_per_batch > 1 and network != "tiny")
    return cpus if is_alone or is_bottleneck else max(1, cpus // 2)


def _actor_layout(acting: ActingSettings, cpus: int, most_actors: int) -> tuple[int, int]:
    num_envs = acting.batch_size if acting.synchronous else max(acting.batch_size, 2 * cpus)
    num_actors = acting.num_actors
    if num_actors is None:
        num_actors = max(
            1, min(cpus, most_actors, num_envs // (acting.envs_per_actor or _MIN_ENVS_PER_ACTOR))
        )
        while acting.synchronous and num_envs % num_actors:
            num_actors -= 1
    return num_actors, acting.envs_per_actor or math.ceil(num_envs / num_actors)
