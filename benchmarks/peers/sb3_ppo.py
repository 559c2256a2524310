"""Trains Stable-Baselines3's PPO with its own defaults, evaluates it, and prints the result as JSON.

It runs in the peers' environment: python sb3_ppo.py ENV STEPS SEED EPISODES
"""

import json
import sys
import time

import gymnasium
import minigrid.wrappers
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


def make(name: str) -> gymnasium.Env:
    """Makes the task, with the fewest wrappers that let SB3 take it: it refuses text and Tuples."""
    env = gymnasium.make(name)
    if name.startswith("MiniGrid"):
        return gymnasium.wrappers.FlattenObservation(minigrid.wrappers.ImgObsWrapper(env))
    is_tuple = isinstance(env.observation_space, gymnasium.spaces.Tuple)
    return gymnasium.wrappers.FlattenObservation(env) if is_tuple else env


def main(name: str, steps: int, seed: int, episodes: int) -> None:
    torch.set_num_threads(1)
    model = PPO("MlpPolicy", make(name), seed=seed).learn(steps)
    seconds = time.process_time()
    games = make_vec_env(lambda: make(name), 16, seed=10_000)
    returns, _ = evaluate_policy(model, games, episodes, deterministic=False, return_episode_rewards=True)
    print(json.dumps({"cpu_seconds": seconds, "returns": list(map(float, returns))}))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
