import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from tf_agents.environments.utils import validate_py_environment

from rl_core import InputError
from rl_core.adapters import load_environment
from rl_core.environments.factory import make_environments
from rl_core.settings.training import EnvironmentSettings
from rl_core.trajectory import FIRST, LAST, MID
from tests import tasks
from tests.harness import task


@pytest.mark.parametrize("batch_size", [None, 3])
@pytest.mark.parametrize(
    "env",
    [
        "CartPole-v1",
        "Pendulum-v1",
        "FrozenLake-v1",
        "Blackjack-v1",
        *map(task, tasks.SPACES),
    ],
)
def test_gymnasium_environments_are_valid(env, batch_size):
    with load_environment(env, batch_size, max_episode_frames=30) as environment:
        validate_py_environment(environment, episodes=6)
        assert environment.batch_size == batch_size


def test_an_environment_is_taken_as_it_is_with_nested_spaces():
    nested = spaces.Dict(
        {"a": spaces.MultiBinary(2), "b": spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)])}
    )
    environment = load_environment(tasks.Noise(nested, nested))
    validate_py_environment(environment)
    assert environment.action_spec()["b"][0].maximum == 1
    with pytest.raises(InputError, match="no spec for a Text space"):
        load_environment(tasks.Noise(spaces.Text(3), nested))


def test_an_ending_has_discount_0_and_a_time_limit_1():
    environment = load_environment(tasks.Counting)
    rows = [environment.reset(), *(environment.step(2) for _ in range(9))]
    assert [int(row.step_type) for row in rows] == [FIRST, MID, MID, LAST, FIRST, MID, MID, MID, LAST, FIRST]
    assert [float(row.discount) for row in rows] == [1, 1, 1, 0, 1, 1, 1, 1, 1, 1]
    assert [float(row.reward) for row in rows] == [0, 12, 22, 32, 0, 12, 22, 32, 42, 0]
    assert [row.observation[1] for row in rows] == [0, 1, 2, 3, 0, 1, 2, 3, 4, 0]


def test_only_the_first_reset_is_seeded():
    environment = load_environment("CartPole-v1", 2, seed=5)
    expected = [gymnasium.make("CartPole-v1").reset(seed=seed)[0] for seed in (5, 6)]
    np.testing.assert_array_equal(environment.reset().observation, expected)
    assert (environment.reset().observation != expected).all()


@pytest.mark.parametrize("batch_size", [None, 2])
def test_atari_is_valid_and_has_trainings_preprocessing(batch_size):
    protocol = {"max_episode_frames": 200, "sticky_actions": 0.25}
    environment = load_environment("breakout", batch_size, seed=3, render=True, **protocol)
    games = make_environments(EnvironmentSettings(env="breakout", **protocol), batch_size or 1, seed=3)
    environment.reset()
    for actions in np.random.default_rng(0).integers(4, size=(60, games.size)):
        row, expected = environment.step(actions if batch_size else actions[0]), games.step(actions)
        for name in row._fields:
            assert (getattr(row, name) == getattr(expected, name)).all()
    assert environment.render().shape == (210, 160, 3)
    validate_py_environment(environment, episodes=3)
    assert np.all(environment.reset().is_first())
