"""PFRL's ACER on Pong, with the network and settings of atari.flags. It runs in the peers' environment.

PFRL updates on one unroll at a time, as the paper's threads do, so the passes per frame match and the batch
cannot. It gets EnvPool, its fastest emulator, and one process for each core.
"""

import os
import tempfile

os.environ["OMP_NUM_THREADS"] = "1"

import envpool
import numpy as np
import pfrl
from torch import nn

ACTIONS, REPLAY_START = 6, 200


class Pong:
    """Wraps one EnvPool game in the old Gym interface."""

    def __init__(self, index, test):
        self._pool = envpool.make_gymnasium("Pong-v5", num_envs=1, seed=index, num_threads=1)

    def reset(self):
        return self._pool.reset()[0][0]

    def step(self, action):
        observation, reward, terminated, truncated, _ = self._pool.step(np.array([action], np.int32))
        return observation[0], float(reward[0]), bool(terminated[0] or truncated[0]), {}

    def close(self):
        pass


def make_agent():
    head = pfrl.agents.acer.ACERDiscreteActionHead(
        pi=nn.Sequential(nn.Linear(512, ACTIONS), pfrl.policies.SoftmaxCategoricalHead()),
        q=nn.Sequential(nn.Linear(512, ACTIONS), pfrl.q_functions.DiscreteActionValueHead()),
    )
    model = nn.Sequential(pfrl.nn.LargeAtariCNN(), head)
    optimizer = pfrl.optimizers.SharedRMSpropEpsInsideSqrt(model.parameters(), lr=7e-4, eps=1e-5, alpha=0.99)
    return pfrl.agents.ACER(
        model,
        optimizer,
        t_max=20,
        gamma=0.99,
        replay_buffer=pfrl.replay_buffers.EpisodicReplayBuffer(50_000),
        n_times_replay=4,
        replay_start_size=REPLAY_START,
        beta=0.001,
        use_trust_region=True,
        trust_region_delta=1,
        truncation_threshold=10,
        max_grad_norm=10,
        phi=lambda observation: np.asarray(observation, np.float32) / 255,
    )


def main():
    def report(env, agent, step):
        # It can replay only whole games, so the count starts once this process has one.
        if agent.replay_buffer.n_episodes and step % 20 == 0:
            print(f"Total num frames: {4 * step}.", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        pfrl.experiments.train_agent_async(
            folder,
            len(os.sched_getaffinity(0)),
            Pong,
            steps=10**9,
            eval_interval=None,
            random_seeds=list(range(len(os.sched_getaffinity(0)))),
            agent=make_agent(),
            global_step_hooks=[report],
        )


if __name__ == "__main__":
    main()
