"""Goes from a class with a Dict observation and an action mask to an export. See docs/environments.md."""

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class Warehouse(gymnasium.Env):
    """Drive to the parcel. Each step costs 0.1, and the mask rules out driving into a wall."""

    def __init__(self, size=5):
        self.size = size
        self.action_space = spaces.Discrete(len(MOVES))
        self.observation_space = spaces.Dict(
            robot=spaces.MultiDiscrete([size, size]),
            parcel=spaces.MultiDiscrete([size, size]),
            action_mask=spaces.MultiBinary(len(MOVES)),
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        cells = self.np_random.choice(self.size**2, 2, replace=False)
        self.robot, self.parcel = np.transpose(np.divmod(cells, self.size))
        return self.observe(), {}

    def step(self, action):
        assert self.observe()["action_mask"][action], "It has hit a wall."
        self.robot = self.robot + MOVES[action]
        distance = np.abs(self.parcel - self.robot).sum()
        return self.observe(), -0.1 if distance else 1.0, not distance, False, {"distance": distance}

    def observe(self):
        ahead = self.robot + MOVES
        is_inside = ((ahead >= 0) & (ahead < self.size)).all(axis=1)
        return {"robot": self.robot, "parcel": self.parcel, "action_mask": is_inside}


if __name__ == "__main__":
    import rl_core
    import rnd_tf

    rnd_tf.train(
        Warehouse,
        env_kwargs={"size": 4},
        max_episode_frames=50,
        total_frames=40_000,
        run_dir="runs/warehouse",
    )
    policy = rl_core.load_export("runs/warehouse/export")

    env = Warehouse(size=4)
    observation, _ = env.reset(seed=0)
    distance, steps, done = np.abs(env.parcel - env.robot).sum(), 0, False
    while not done and steps < 50:
        observation, _, done, _, _ = env.step(policy.act(observation, greedy=True))
        steps += 1
    print(f"The parcel was {distance} away, and the drive took {steps} steps.")
