import numpy as np
import pytest

from rl_core.environments.factory import describe_environment, make_environments
from rl_core.errors import InputError, RunError
from rl_core.settings.training import EnvironmentSettings
from rl_core.trajectory import FIRST, LAST, MID, Step
from tests.harness import task


def random_game(seed=0, **values):
    """The steps of one whole game of random play, with the first of the next, and the game's score."""
    environments = make_environments(EnvironmentSettings(**values), 1, seed)
    generator, steps = np.random.default_rng(0), []
    while not steps or steps[-1].step_type[0] != FIRST:
        score = environments.episode_return[0]
        steps.append(environments.step(environments.spec.action.random(generator, 1)))
    return Step(*(np.concatenate(field) for field in zip(*steps, strict=True))), score


@pytest.mark.parametrize(
    "name",
    ["ALE/SpaceInvaders-v5", "SpaceInvadersNoFrameskip-v4", "space_invaders", "ale_py:ALE/SpaceInvaders-v5"],
)
def test_every_spelling_names_the_same_game(name):
    spec = describe_environment(EnvironmentSettings(env=name))
    assert (spec.name, spec.frames_per_step, spec.action.count) == ("ALE/SpaceInvaders-v5", 4, 6)


@pytest.mark.parametrize(("terminal", "zeros_before_the_end"), [(True, 4), (False, 0)])
def test_a_lost_life_stops_bootstrapping_but_not_the_game(terminal, zeros_before_the_end):
    steps, _ = random_game(env="breakout", terminal_on_life_loss=terminal)
    assert list(steps.step_type[-2:]) == [LAST, FIRST]
    assert list(steps.discount[-2:]) == [0, 1]
    assert (steps.discount[steps.step_type == MID] == 0).sum() == zeros_before_the_end


def test_scores_are_unclipped_and_cover_all_lives():
    steps, score = random_game(env="space_invaders")
    assert steps.reward.max() >= 5
    assert score == steps.reward.sum() > steps.reward[np.argmin(steps.discount) :].sum()


def test_the_frame_cap_is_a_time_limit():
    steps, _ = random_game(env="pong", max_episode_frames=40)
    assert list(steps.step_type) == [MID] * 9 + [LAST, FIRST]
    assert steps.discount.all()


@pytest.mark.parametrize(
    ("values", "is_random"),
    [({"max_noops": 0}, False), ({"max_noops": 30}, True), ({"max_noops": 0, "sticky_actions": 0.25}, True)],
)
def test_no_ops_and_sticky_actions_are_the_only_randomness(values, is_random):
    first, second = (
        random_game(seed, env="ALE/Pong-v5", max_episode_frames=400, **values)[0] for seed in (1, 2)
    )
    assert np.array_equal(first.observation, second.observation) != is_random


def test_an_action_out_of_range_is_an_error_and_no_hang():
    with pytest.raises(RunError, match="actions 0 to 5"):
        make_environments(EnvironmentSettings(env="pong"), 1, 0).step(np.array([6]))


def test_box_actions_are_scaled_and_clipped_for_the_environment_only():
    environments = make_environments(EnvironmentSettings(env=task("Continuous")), 2, 0)
    drawn = np.float32([[0.5, -3], [2, 0]])
    np.testing.assert_allclose(environments.spec.action.to_environment(drawn), [[7.5, -5], [10, -4.5]])
    np.testing.assert_array_equal(environments.step(drawn).prev_action, [[0.5, -3], [2, 0]])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (task("TextObservation"), "has no Box, Discrete, MultiDiscrete or MultiBinary"),
        (task("TextAction"), r"action\[1\] is a Text space"),
        ("CartPol-v1", "Did you mean CartPole-v1"),
        ("brekout", "Did you mean breakout"),
        ("no_such_module:Task-v0", "importing 'no_such_module' failed"),
        ("Pendulum-v0", "Pendulum-v1"),
    ],
)
def test_what_cannot_be_trained_on_is_refused_by_name(name, message):
    with pytest.raises(InputError, match=message):
        describe_environment(EnvironmentSettings(env=name))
