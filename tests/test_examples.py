"""Runs each script in examples/ as a user would, away from the checkout.

The first release's copies must keep working too, and are never edited.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

from rl_core import load_export
from tests.harness import small_run
from tests.stacks import needs_old_stack

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
LIVE, RELEASED = CHECKOUT / "examples", CHECKOUT / "tests" / "data" / "format_1" / "examples"


def versions_of(name):
    """Gives a test the live script, and the released one too if that differs."""
    live, released = LIVE / name, RELEASED / name
    scripts = {"live": live}
    if released.read_bytes() != live.read_bytes():
        scripts["released"] = released
    return pytest.mark.parametrize("script", scripts.values(), ids=list(scripts))


def numbers_printed_last(folder, script, *arguments):
    result = subprocess.run(
        [sys.executable, script, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(CHECKOUT)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    last = result.stdout.splitlines()[-1].replace(",", "")
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", last)]


@versions_of("own_environment.py")
def test_own_environment(tmp_path, script):
    distance, steps = numbers_printed_last(tmp_path, script)
    assert steps == distance > 1


def test_warehouse(tmp_path):
    distance, steps = numbers_printed_last(tmp_path, LIVE / "warehouse.py")
    assert steps == distance > 1


@versions_of("own_network.py")
def test_own_network(tmp_path, script):
    assert numbers_printed_last(tmp_path, script)[0] > 100  # Random play scores about 22.


@versions_of("load_export.py")
def test_load_export(tmp_path, script):
    small_run(tmp_path, env="Pendulum-v1", recurrent=True, max_episode_frames=20)
    policy, env = load_export(tmp_path / "export"), gymnasium.make("Pendulum-v1")
    (observation, _), rewards = env.reset(seed=0), [0.0]
    for _ in range(20):
        observation, reward, *_ = env.step(policy.act(observation, rewards[-1], greedy=True))
        rewards.append(reward)
    assert numbers_printed_last(tmp_path, script, "export") == [pytest.approx(sum(rewards), abs=0.06)]


@pytest.mark.parametrize("algorithm", ["impala", "acer", "rnd"])
@needs_old_stack
@versions_of("tf_agents_loop.py")
def test_tf_agents_loop(tmp_path, script, algorithm):
    assert numbers_printed_last(tmp_path, script, algorithm, "--target=150")[0] >= 150


@versions_of("rnd_bonus.py")
def test_rnd_bonus(tmp_path, script):
    without, with_bonus = numbers_printed_last(tmp_path, script)
    assert without == 0 and with_bonus > 20


@versions_of("random_walk.py")
def test_random_walk(tmp_path, script):
    n, n_error, lambda_, lambda_error, *_ = numbers_printed_last(tmp_path, script, "walk.png", "--runs=10")
    # As in the book, something between one step and the whole episode is best. The error starts at 0.55.
    assert 1 < n < 64 and 0 < lambda_ < 1 and max(n_error, lambda_error) < 0.33
    assert (tmp_path / "walk.png").stat().st_size
