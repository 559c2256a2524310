"""Runs each script in examples/ as a user would, away from the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

from rl_core import load_export
from tests.harness import small_run

CHECKOUT = Path(__file__).parents[1]


def numbers_printed_last(folder, script, *arguments):
    result = subprocess.run(
        [sys.executable, CHECKOUT / "examples" / script, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(CHECKOUT)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    last = result.stdout.splitlines()[-1].replace(",", "")
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", last)]


def test_own_environment(tmp_path):
    distance, steps = numbers_printed_last(tmp_path, "own_environment.py")
    assert steps == distance > 1


def test_own_network(tmp_path):
    assert numbers_printed_last(tmp_path, "own_network.py")[0] > 100  # Random play scores about 22.


def test_load_export(tmp_path):
    small_run(tmp_path, env="Pendulum-v1", recurrent=True, max_episode_frames=20)
    policy, env = load_export(tmp_path / "export"), gymnasium.make("Pendulum-v1")
    (observation, _), rewards = env.reset(seed=0), [0.0]
    for _ in range(20):
        observation, reward, *_ = env.step(policy.act(observation, rewards[-1], greedy=True))
        rewards.append(reward)
    assert numbers_printed_last(tmp_path, "load_export.py", "export") == [
        pytest.approx(sum(rewards), abs=0.06)
    ]


@pytest.mark.parametrize("algorithm", ["impala", "acer", "rnd"])
def test_tf_agents_loop(tmp_path, algorithm):
    assert numbers_printed_last(tmp_path, "tf_agents_loop.py", algorithm, "--target=150")[0] >= 150


def test_rnd_bonus(tmp_path):
    without, with_bonus = numbers_printed_last(tmp_path, "rnd_bonus.py")
    assert without == 0 and with_bonus > 20


def test_random_walk(tmp_path):
    n, n_error, lambda_, lambda_error, *_ = numbers_printed_last(
        tmp_path, "random_walk.py", "walk.png", "--runs=10"
    )
    # As in the book, something between one step and the whole episode is best. The error starts at 0.55.
    assert 1 < n < 64 and 0 < lambda_ < 1 and max(n_error, lambda_error) < 0.33
    assert (tmp_path / "walk.png").stat().st_size
