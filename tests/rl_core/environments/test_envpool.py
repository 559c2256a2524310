import numpy as np
import pytest

import rl_core
from rl_core.environments.factory import describe_environment, make_environments
from rl_core.trajectory import FIRST, LAST
from tests.harness import small_network, small_run, small_settings
from tests.stacks import needs_envpool

pytestmark = needs_envpool
FALLEN = 12 * np.pi / 180


def test_episodes_end_as_gymnasiums_do_even_on_their_last_step():
    settings = small_settings(env="envpool/CartPole-v1", max_episode_frames=9).environment
    environments, endings = make_environments(settings, 5, seed=3, threads=2), set()
    for _ in range(100):
        before, step = environments.current, environments.step(np.ones(5, np.int32))
        has_fallen, lengths = np.abs(step.observation[:, 2]) > FALLEN, environments.episode_length
        np.testing.assert_array_equal(step.step_type == LAST, has_fallen | (lengths == 9))
        np.testing.assert_array_equal(step.discount, ~has_fallen)
        np.testing.assert_array_equal(step.step_type == FIRST, before.step_type == LAST)
        np.testing.assert_array_equal(step.reward, step.step_type != FIRST)
        assert np.abs(step.observation[step.step_type == FIRST]).max(initial=0) <= 0.05
        endings |= set(zip(lengths[step.step_type == LAST], has_fallen[step.step_type == LAST], strict=True))
    assert endings == {(8, True), (9, True), (9, False)}


def test_the_seed_decides_the_episodes():
    settings = small_settings(env="envpool/Pendulum-v1").environment
    first, same, other = (make_environments(settings, 2, seed).current.observation for seed in (1, 1, 3))
    assert np.array_equal(first, same) and not np.isin(first, other).any()


def test_a_dict_task_trains_and_its_export_is_evaluated(tmp_path):
    small_run(tmp_path, env="envpool/MiniGrid-Empty-8x8-v0", max_episode_frames=6, total_frames=40)
    assert rl_core.evaluate(rl_core.load_export(tmp_path / "export"), episodes=3)["lengths"] == [6] * 3


@pytest.mark.parametrize(("task", "is_faulty"), [("MultiRoom-N6", True), ("DoorKey-5x5", False)])
def test_a_task_whose_goal_can_be_walled_off_is_warned_of(task, is_faulty):
    notes = describe_environment(small_settings(env=f"envpool/MiniGrid-{task}-v0").environment).notes
    assert any(f"--env=MiniGrid-{task}-v0" in note for note in notes) == is_faulty


def test_it_needs_no_worker_processes():
    assert small_network(env="envpool/CartPole-v1", env_processes="auto")[0].environment.env_processes == 0


@pytest.mark.parametrize(
    ("env", "values", "message"),
    [
        ("envpool/CartPol-v1", {}, "Did you mean envpool/CartPole-v1"),
        ("envpool/CartPole-v1", {"env_kwargs.sise": 5}, "--env_kwargs do not suit"),
    ],
)
def test_bad_input_is_named(env, values, message):
    with pytest.raises(rl_core.InputError, match=message):
        make_environments(small_settings(env=env, **values).environment, 1, seed=0)
