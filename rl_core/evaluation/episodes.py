"""Plays whole episodes with fixed weights."""

import contextlib
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl_core.environments.factory import make_environments
from rl_core.environments.specs import ActionSpec, DiscreteActions
from rl_core.evaluation.policy import Policy
from rl_core.evaluation.video import video_writer
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.machine import allotted_cpus
from rl_core.system.seeds import Stream, derive_seed
from rl_core.trajectory import FIRST, LAST

# It does not follow the CPUs, so that a seed gives the same episodes on any machine.
_ENVIRONMENTS = 16


class Episode(NamedTuple):
    """Holds one episode's return and length."""

    score: float
    length: int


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
        while remaining.any() and not (stop and stop.is_set()):
            outputs = policy.respond(
                step.observation,
                is_first=step.step_type == FIRST,
                prev_action=actions.to_environment(step.prev_action),
                reward=step.reward,
                state=state,
            )
            step, state = environments.step(_choose(actions, outputs, generator)), outputs.get("state")
            if record_frame and not played[0]:
                record_frame(simulator.render())
            for index in np.flatnonzero((step.step_type == LAST) & (remaining > 0)):
                score, length = environments.episode_return[index], environments.episode_length[index]
                played[index].append(Episode(float(score), int(length)))
                remaining[index] -= 1
    return [episode for episodes in played for episode in episodes]


def _choose(
    actions: ActionSpec, outputs: dict[str, np.ndarray], generator: np.random.Generator | None
) -> np.ndarray:
    """Samples actions in the policy's units, or takes the mode. An export's own sampling cannot be seeded."""
    if isinstance(actions, DiscreteActions):
        logits = outputs["logits"]
        return np.argmax(logits + (generator.gumbel(size=logits.shape) if generator else 0), axis=-1)
    mean = outputs["mean"]
    drawn = mean + outputs["stddev"] * (generator.normal(size=mean.shape) if generator else 0)
    offsets = drawn.reshape(len(drawn), -1) - actions.centre
    return offsets / np.where(actions.half_range, actions.half_range, 1)
