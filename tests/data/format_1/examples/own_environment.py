"""Trains IMPALA on an environment of your own, and plays an episode with the result."""

import gymnasium
import numpy as np

import impala_tf


class Walk(gymnasium.Env):
    """Step left or right along a line until you stand on the goal. Each step costs 1."""

    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.choice(np.arange(-5, 6), 2, replace=False)
        return self.observe(), {}

    def step(self, action):
        self.position = np.clip(self.position + (1 if action else -1), -5, 5)
        return self.observe(), -1.0, self.position == self.goal, False, {}

    def observe(self):
        return np.float32([self.position, self.goal]) / 5


policy = impala_tf.train(Walk, total_frames=40_000, max_episode_frames=50)

env = Walk()
observation, _ = env.reset(seed=3)
distance, steps, done = abs(env.goal - env.position), 0, False
while not done and steps < 50:
    observation, reward, done, _, _ = env.step(policy.act(observation, greedy=True))
    steps += 1
print(f"The goal was {distance} away, and the walk took {steps} steps.")
