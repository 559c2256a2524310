"""Plays whole episodes with fixed weights."""

import contextlib
import dataclasses
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl_core.acting.policy import ActingPolicy
from rl_core.environments.factory import make_environments
from rl_core.evaluation.video import video_writer
from rl_core.machine import allotted_cpus
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.seeds import Stream, derive_seed
from rl_core.settings.training import ATARI_FRAME_CAP, EnvironmentSettings
from rl_core.trajectory import LAST

_ENVIRONMENTS_PER_CPU = 8


class Episode(NamedTuple):
    score: float
    length: int


def play_episodes(
    network: PolicyNetwork,
    settings: EnvironmentSettings,
    count: int,
    seed: int,
    greedy: bool = False,
    video: Path | None = None,
    stop: threading.Event | None = None,
) -> list[Episode]:
    """Plays `count` episodes, or fewer if `stop` is set. `video` gets the first one.

    Each environment owes a fixed number of episodes. Taking the first to end would favour short ones.
    """
    cpus = allotted_cpus()
    size = min(count, _ENVIRONMENTS_PER_CPU * cpus)
    owed = np.bincount(np.arange(count) % size)
    played: list[list[Episode]] = [[] for _ in range(size)]
    # An environment with no time limit gets Atari's, so that evaluation always ends.
    settings = dataclasses.replace(settings, max_episode_frames=network.spec.time_limit or ATARI_FRAME_CAP)
    policy = ActingPolicy(network, size, derive_seed(seed, Stream.ACTIONS), greedy)
    with contextlib.ExitStack() as stack:
        environments = make_environments(
            settings, size, derive_seed(seed, Stream.ENVIRONMENT), cpus, bool(video)
        )
        stack.callback(environments.close)
        simulator = environments.simulator
        film = (
            stack.enter_context(video_writer(video, simulator.render(), simulator.frames_per_second))
            if video
            else None
        )
        while owed.any() and not (stop and stop.is_set()):
            step = environments.step(policy.act(environments.current)[0])
            if film and not played[0]:
                film(simulator.render())
            for index in np.flatnonzero((step.step_type == LAST) & (owed > 0)):
                score, length = environments.episode_return[index], environments.episode_length[index]
                played[index].append(Episode(float(score), int(length)))
                owed[index] -= 1
    return [episode for episodes in played for episode in episodes]
