"""Fills in the settings that depend on the machine and the environment."""

import math
from typing import TypeVar

from rl_core.environments.specs import EnvironmentSpec
from rl_core.settings.fields import override
from rl_core.settings.training import ActingSettings, TrainingSettings

S = TypeVar("S", bound=TrainingSettings)

# Below this, the fixed cost of a network call outweighs what another actor thread gains.
_MIN_ENVS_PER_ACTOR = 8
# Each shard adds a copy of the torso to the graph, and a whole gradient to sum.
_MAX_SHARDS, _MIN_STEPS_PER_SHARD = 8, 40


def resolve(settings: S, spec: EnvironmentSpec, cpus: int, updates_per_batch: float = 1) -> S:
    acting = settings.acting
    num_actors, envs_per_actor = _actor_layout(acting, cpus)
    # Each actor plays every task in step, so all get the same frames however fast the actors are.
    envs_per_actor += -envs_per_actor % max(1, len(spec.tasks))
    batch_size = acting.batch_size
    if acting.synchronous:
        # Every environment must give each batch the same number of unrolls, or some would go stale.
        num_envs = num_actors * envs_per_actor
        batch_size = num_envs * (1 if acting.one_unroll_each else max(1, batch_size // num_envs))
    network = settings.model.network or (settings.model.image_torso if spec.observation.is_image else "mlp")
    learner_cpus = _learner_cpus(network, updates_per_batch, cpus)
    steps = batch_size * acting.unroll_length
    shards = settings.model.shards or max(1, min(learner_cpus, _MAX_SHARDS, steps // _MIN_STEPS_PER_SHARD))
    is_several_games = bool(spec.tasks) and spec.observation.is_frame_stack
    return override(
        settings,
        env=spec.name,
        full_action_space=settings.environment.full_action_space or is_several_games,
        network=network,
        num_actors=num_actors,
        envs_per_actor=envs_per_actor,
        batch_size=batch_size,
        shards=shards,
        op_threads=settings.run.op_threads or max(1, learner_cpus // shards),
    )


def _learner_cpus(network: str, updates_per_batch: float, cpus: int) -> int:
    """Sharing an update wastes some CPU, so the learner gets all cores only where it is the bottleneck."""
    if network == "mlp":
        return 1
    return cpus if network == "deep" or updates_per_batch > 1 else max(1, cpus // 2)


def _actor_layout(acting: ActingSettings, cpus: int) -> tuple[int, int]:
    num_envs = acting.batch_size if acting.synchronous else max(acting.batch_size, 2 * cpus)
    num_actors = acting.num_actors
    if num_actors is None:
        num_actors = max(1, min(cpus, num_envs // (acting.envs_per_actor or _MIN_ENVS_PER_ACTOR)))
        while acting.synchronous and num_envs % num_actors:
            num_actors -= 1
    return num_actors, acting.envs_per_actor or math.ceil(num_envs / num_actors)
