"""Hindsight replay, against pieces of episodes that are worked by hand."""

import io

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

from acer_tf.continuous_loss import Critique, continuous_loss
from acer_tf.discrete_loss import discrete_loss
from acer_tf.hindsight import RELABELLED, episode_pieces
from acer_tf.learner import AcerLearner
from acer_tf.objective import critic_targets
from acer_tf.settings import LossSettings
from rl_core import InputError
from rl_core.ops.distributions import Categorical, Gaussian
from rl_core.trajectory import FIRST, LAST, MID, Step, Transitions, Unroll, to_transitions
from tests.harness import make_actor, read_lines, small_network, small_run
from tests.oracles import column


class Line(gymnasium.Env):
    """A walk towards 9 that costs 1 a step. Its compute_reward takes no batch."""

    observation_space = spaces.Dict(
        achieved_goal=spaces.Box(-99, 99, (1,)), desired_goal=spaces.Box(-99, 99, (1,))
    )

    def __init__(self, is_continuous=False, tip=0):
        self.action_space, self.tip = spaces.Box(0, 1, (1,)) if is_continuous else spaces.Discrete(2), tip

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.shown(), {}

    def step(self, action):
        self.place += round(float(np.sum(action)))
        reward = self.tip - float(self.place != 9)
        return self.shown(), reward, self.place == 9, False, {}

    def shown(self):
        return {"achieved_goal": np.float32([self.place]), "desired_goal": np.float32([9])}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -float(achieved_goal[0] != desired_goal[0])


class NeverEnds(Line):
    def compute_terminated(self, achieved_goal, desired_goal, info):
        return False


class NeedsInfo(Line):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return info["cost"]


def relabelled(places, types, discounts, env="Line", repeats=1, **values):
    """Relabels one environment's unroll, and returns its goals, the result and its transitions."""
    values = {"hindsight_share": 1, "hindsight_strategy": "final"} | values
    settings, network = small_network("acer", env=f"{__name__}:{env}", hindsight=True, **values)
    hindsight, rows = AcerLearner(network, settings).hindsight, np.zeros((len(places), repeats))
    seen = np.float32(rows + column(places)).reshape(-1, 1)
    observation = network.spec.observation.pack([seen, np.full_like(seen, 9)]).reshape(*rows.shape, -1)
    steps = Step(np.int32(rows + column(types)), observation, rows, rows - 5, rows + column(discounts))
    before = observation.copy()
    unroll = hindsight.relabel(Unroll(steps, rows[1:] + 0.3, None, None, None, {}))
    assert_array_equal(observation, before)
    assert (unroll.behaviour == 0.3).all()
    return hindsight.goals.of(unroll.steps.observation)[1][..., 0], unroll, to_transitions(unroll)


def test_pieces_are_the_stretches_of_valid_transitions():
    valid = np.array([[1, 1, 0, 1, 1], [0, 1, 1, 1, 0]], bool).T
    assert list(episode_pieces(valid)) == [(0, 0, 2), (0, 3, 5), (1, 1, 4)]


def test_each_piece_gets_its_final_goal_and_ends_at_the_first_success():
    goals, unroll, transitions = relabelled(
        [7, 8, 9, 0, 1, 2, 2, 2], [MID, MID, LAST, FIRST, MID, MID, MID, MID], [1, 1, 0, 1, 1, 1, 1, 1]
    )
    valid = transitions.valid
    assert goals[:, 0].tolist() == [9] * 3 + [2] * 5
    assert valid[:, 0].tolist() == [True, True, False, True, True, False, False]
    assert_array_equal(unroll.extras[RELABELLED][:-1], valid)
    assert transitions.rewards[valid].tolist() == [-1, 0, -1, 0]
    assert transitions.discounts[valid].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("values", [{"env": "NeverEnds"}, {"success_ends_episode": False}], ids=str)
def test_where_success_ends_nothing_a_piece_goes_on_and_a_crash_stays_an_end(values):
    _, _, transitions = relabelled([1, 2, 2, 2], [MID, MID, MID, LAST], [1, 1, 1, 0], **values)
    assert transitions.valid.all() and not transitions.rewards.any()
    assert transitions.discounts[:, 0].tolist() == [1, 1, 0]


def test_future_goals_are_uniform_over_the_piece_and_the_rest_stays_as_it_was():
    values = {"hindsight_strategy": "future", "hindsight_share": 0.6, "repeats": 2000}
    goals, unroll, transitions = relabelled([0, 1, 2, 3], [MID] * 4, [1] * 4, **values)
    assert (goals == goals[0]).all()
    assert_allclose([np.mean(goals[0] == goal) for goal in (1, 2, 3, 9)], [0.2, 0.2, 0.2, 0.4], atol=0.03)
    assert_array_equal(transitions.valid.sum(axis=0), np.minimum(goals[0], 3))
    is_kept = goals[0] == 9
    assert (transitions.rewards[:, is_kept] == -5).all() and not unroll.extras[RELABELLED][:, is_kept].any()


def test_retrace_keeps_the_recorded_behaviour():
    valid, settings = np.ones((2, 1), bool), LossSettings()
    transitions = Transitions(None, column([0, 1]), column([0.9, 0]), valid, ~valid)
    log_rhos = tf.constant(np.log(column([1, 0.2 / 0.8])))
    targets = critic_targets(column([0, 0.6]), column([0, 0.4, 7]), log_rhos, transitions, settings)
    assert_allclose(targets, column([0.45, 1]))


def test_a_relabelled_row_trains_the_actor_on_the_critic_alone():
    logits, valid = tf.Variable(np.log([[[0.25, 0.75]]] * 2)), np.ones((2, 1), bool)
    transitions = Transitions(np.zeros((2, 1), np.int32), column([5, 5]), column([0, 0]), valid, ~valid)
    q_values, settings = tf.constant(np.array([[[3.0, 1]]] * 2)), LossSettings(entropy_cost=0)
    with tf.GradientTape() as tape:
        policy, values = Categorical(logits), tf.constant(column([1.5] * 3))
        relabelled = np.array([[True], [False]])
        loss, _ = discrete_loss(policy, policy, None, q_values, values, transitions, settings, 0, relabelled)
    # π(a)·(Q(a) − V) in the first row, and (Q^ret − V)·(1 − π(a_t)) in the second.
    assert_allclose(-2 * tape.gradient(loss, logits)[:, 0], [[0.375, -0.375], [2.625, -2.625]])


def test_a_relabelled_row_moves_a_gaussian_by_the_critic_at_a_fresh_draw():
    mean, valid = tf.Variable(np.zeros((1, 1, 1))), np.ones((1, 1), bool)
    transitions = Transitions(np.full((1, 1, 1), -1.0), column([50]), column([0]), valid, ~valid)
    critique = Critique(
        *map(tf.constant, (column([1, 0]), column([7]), np.full((1, 1, 1), 0.3), column([3])))
    )
    with tf.GradientTape() as tape:
        policy, settings = Gaussian(tf.concat([mean, [[[np.log(0.5)]]]], -1)), LossSettings(entropy_cost=0)
        loss, _ = continuous_loss(policy, policy, None, critique, transitions, settings, relabelled=valid)
    assert -tape.gradient(loss, mean).numpy().item() == pytest.approx((3 - 1) * 0.3 / 0.5**2)


def test_real_bit_flipping_keeps_its_rules_under_the_new_goals():
    settings, network = small_network("acer", env="BitFlipping-v0", env_kwargs={"bits": 3}, hindsight=True)
    hindsight, unroll = AcerLearner(network, settings).hindsight, make_actor(settings, network).unroll(60)
    result = hindsight.relabel(unroll)
    transitions, (achieved, desired) = to_transitions(result), hindsight.goals.of(result.steps.observation)
    valid, succeeds = transitions.valid, (achieved == desired).all(axis=-1)[1:]
    assert_array_equal(transitions.rewards[valid], succeeds[valid])
    assert_array_equal(transitions.discounts[valid], ~succeeds[valid])
    assert_array_equal(desired[1:][valid], desired[:-1][valid])
    assert transitions.rewards[valid].mean() > 2 * unroll.steps.reward.mean()


def test_a_continuous_run_prints_its_guess_and_tells_new_goals_apart_though_the_real_one_is_fixed(tmp_path):
    output, values = io.StringIO(), {"env_kwargs": {"is_continuous": True}, "replay_start": 0}
    values |= {"normalise_observations": "running", "hindsight": True}
    network = small_run(tmp_path, "acer", output=output, env=f"{__name__}:Line", **values).network
    goals = np.arange(10, dtype=np.float32)[:, None]
    encoded = network.body.encoder(network.spec.observation.pack([goals, goals]))
    assert (np.diff(encoded[:, 1]) > 0.1).all()
    assert "success ends an episode (a guess, which --success_ends_episode overrides)" in output.getvalue()
    assert read_lines(tmp_path / "metrics.jsonl")[-1]["replay_updates"] > 0


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"env": "CartPole-v1"}, "no array called achieved_goal or desired_goal"),
        ({"env": f"{__name__}:NeedsInfo"}, r"raised KeyError\('cost'\)"),
        ({"env_kwargs": {"tip": 1}}, "other rewards than its compute_reward"),
        ({"recurrent": True}, "Leave out --recurrent"),
        ({"replay_ratio": 0}, "Raise --replay_ratio"),
    ],
)
def test_what_cannot_be_relabelled_is_refused(values, message, tmp_path):
    with pytest.raises(InputError, match=message):
        small_run(tmp_path / "run", "acer", **{"env": f"{__name__}:Line", "hindsight": True} | values)
    assert not list(tmp_path.iterdir())
