"""Trains Stable-Baselines3's PPO on LunarLander, and prints the steps and the return as each episode ends.

It runs in the peers' environment: python sb3_lunar_lander.py SEED
"""

import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

# The tuned settings of RL Baselines3 Zoo 2.9.2.
_TUNED = {
    "n_steps": 1024,
    "batch_size": 64,
    "gae_lambda": 0.98,
    "gamma": 0.999,
    "n_epochs": 4,
    "ent_coef": 0.01,
}
_ENVIRONMENTS, _STEPS = 16, 1_000_000


def main(seed: int) -> None:
    torch.set_num_threads(1)
    model = PPO("MlpPolicy", make_vec_env("LunarLander-v3", _ENVIRONMENTS, seed), seed=seed, **_TUNED)

    def report(variables: dict, _: dict) -> bool:
        for info in variables["infos"]:
            if "episode" in info:
                print(f"Episode: {model.num_timesteps} {info['episode']['r']}")
        return True

    model.learn(_STEPS, report)


if __name__ == "__main__":
    main(int(sys.argv[1]))
