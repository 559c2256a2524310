"""Sets RND up to be timed as it runs late in training: past its warm-up, with the buffer full."""

import os
from pathlib import Path

import numpy as np
import psutil

from rl_core.algorithm import Stopping
from rl_core.bonuses.frames import newest_frames
from rl_core.environments.random_play import random_play
from rl_core.system.machine import allotted_cpus
from rl_core.system.streams import divert_native_stderr
from rnd_tf.learner import RndLearner
from rnd_tf.network import RndNetwork
from rnd_tf.settings import RndSettings

_WARM_UP_STEPS = 25


class FullBuffer:
    """Makes an RND learner whose buffer is already full, and measures the buffer's memory.

    To save emulating them all, one rollout of random play is stored over and over, each copy anew.
    """

    def __init__(self, is_stopping: Stopping) -> None:
        self._is_stopping = is_stopping
        self.memory_bytes = 0

    def make_learner(self, network: RndNetwork, settings: RndSettings) -> RndLearner:
        learner = RndLearner(network, settings)
        learner.warm_up_steps = min(learner.warm_up_steps, _WARM_UP_STEPS)
        if not (learner.exploration and settings.has_buffer):
            return learner
        acting, sampler = settings.acting, learner.exploration.sampler
        chunks = random_play(
            settings.environment, 0, allotted_cpus(), acting.batch_size, acting.unroll_length
        )
        frames = np.concatenate([newest_frames(network.spec.observation, chunk) for chunk in chunks])
        errors = np.random.default_rng(0).exponential(size=frames.shape[:2])
        before = psutil.Process().memory_info().rss
        with divert_native_stderr(Path(os.devnull)):  # Reverb announces its start.
            while sampler.rollouts < settings.predictor.buffer_rollouts and not self._is_stopping():
                sampler.add(frames, errors)
        self.memory_bytes = psutil.Process().memory_info().rss - before
        return learner
