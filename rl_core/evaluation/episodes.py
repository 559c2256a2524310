"""Plays whole episodes with fixed weights."""

import contextlib
import math
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl_core.environments.action_specs import (
    BoxActions,
    LeafActions,
    environment_leaves,
    join_parts,
    parts_of,
)
from rl_core.environments.extras import TRUE_RETURN
from rl_core.environments.factory import make_environments
from rl_core.environments.specs import ActionSpec
from rl_core.evaluation.names import action_suffixes
from rl_core.evaluation.policy import Policy
from rl_core.evaluation.video import video_writer
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.machine import allotted_cpus
from rl_core.system.seeds import Stream, borrowed_global_generators, derive_seed
from rl_core.trajectory import FIRST, LAST

# It does not follow the CPUs, so that a seed gives the same episodes on any machine.
_ENVIRONMENTS = 16


class Episode(NamedTuple):
    """Holds one episode's return and length."""

    score: float
    length: int
    true_score: float = math.nan
    """The score that RecordEpisodeStatistics has kept, if the environment has that wrapper."""
    terminated: bool = True
    """If not, it was truncated, as by a time limit."""


def play_episodes(
    policy: Policy,
    settings: EnvironmentSettings,
    count: int,
    seed: int,
    greedy: bool = False,
    video: Path | None = None,
    stop: threading.Event | None = None,
) -> list[Episode]:
    """Plays `count` episodes, or fewer if `stop` is set. `video` gets the first one.

    Each environment plays a fixed number of episodes. Taking the first to end would favour short ones.
    """
    size = min(count, _ENVIRONMENTS)
    remaining = np.bincount(np.arange(count) % size)
    played: list[list[Episode]] = [[] for _ in range(size)]
    generator = None if greedy else np.random.default_rng(derive_seed(seed, Stream.ACTIONS))
    with contextlib.ExitStack() as stack:
        stack.enter_context(borrowed_global_generators(derive_seed(seed, Stream.GLOBAL)))
        environments = make_environments(
            settings, size, derive_seed(seed, Stream.ENVIRONMENT), allotted_cpus(), bool(video)
        )
        stack.callback(environments.close)
        simulator, actions = environments.simulator, environments.spec.action
        record_frame = (
            stack.enter_context(video_writer(video, simulator.render(), simulator.frames_per_second))
            if video
            else None
        )
        step, state = environments.current, None
        taken_names = [f"prev_action{suffix}" for suffix in action_suffixes(actions)]
        while remaining.any() and not (stop and stop.is_set()):
            outputs = policy.respond(
                environments.spec.observation.as_nest(step.observation),
                is_first=step.step_type == FIRST,
                reward=step.reward,
                state=state,
                **dict(zip(taken_names, environment_leaves(actions, step.prev_action), strict=True)),
            )
            step, state = environments.step(_choose(actions, outputs, generator)), outputs.get("state")
            if record_frame and not played[0]:
                record_frame(simulator.render())
            for index in np.flatnonzero((step.step_type == LAST) & (remaining > 0)):
                score, length = environments.episode_return[index], environments.episode_length[index]
                true_score = simulator.extras.get(TRUE_RETURN.name, np.full(size, np.nan))[index]
                played[index].append(
                    Episode(
                        float(score), int(length), float(true_score), bool(environments.terminated[index])
                    )
                )
                remaining[index] -= 1
    return [episode for episodes in played for episode in episodes]


def _choose(
    actions: ActionSpec, outputs: dict[str, np.ndarray], generator: np.random.Generator | None
) -> np.ndarray:
    """Samples actions in the policy's units, or takes the mode. An export's own sampling cannot be seeded."""
    pairs = zip(parts_of(actions), action_suffixes(actions), strict=True)
    return join_parts(
        actions, [_choose_part(part.spec, outputs, suffix, generator) for part, suffix in pairs]
    )


def _choose_part(
    spec: LeafActions, outputs: dict[str, np.ndarray], suffix: str, generator: np.random.Generator | None
) -> np.ndarray:
    if not isinstance(spec, BoxActions):
        logits = outputs[f"logits{suffix}"]
        return spec.best(logits + (generator.gumbel(size=logits.shape) if generator else 0))
    mean = outputs[f"mean{suffix}"]
    drawn = mean + outputs[f"stddev{suffix}"] * (generator.normal(size=mean.shape) if generator else 0)
    return spec.from_environment(drawn.reshape(len(drawn), -1))
