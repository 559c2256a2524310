"""The family of policies and its bandit."""

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from numpy.testing import assert_allclose, assert_array_equal

import rl_core
from launchers.algorithms import load_algorithm
from rl_core.bonuses.added import with_bonuses
from rl_core.bonuses.family import Bandit, arm_discounts, bonus_shares
from rl_core.settings.bonus import FamilySettings
from rl_core.storage.checkpoints import Checkpoints
from rl_core.trajectory import ARM, FIRST, to_transitions
from tests.harness import make_actor, read_lines, small_network, small_run, small_settings, task


class Temptation(gymnasium.Env):
    """One step. Action 0 pays 1, and action 1 only earns `Curiosity`'s bonus."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), float(action == 0), True, False, {}


class Curiosity(rl_core.Bonus):
    def rewards(self, batch):
        return 4.0 * batch.actions * batch.valid


def test_the_arms_by_hand():
    assert_allclose(0.3 * bonus_shares(4), [0, 0.15, 0.299986, 0.3], 2e-6)
    assert_allclose(arm_discounts(4, 0.997, 0.99), [0.997, 0.995519, 0.993306, 0.99], 1e-6)
    assert bonus_shares(2).tolist() == [0, 1]


def test_the_bandit_tries_every_arm_then_follows_the_bound_and_forgets():
    bandit = Bandit(FamilySettings(arms=2, bandit_window=4, bandit_epsilon=0.2))
    assert_allclose(bandit.probabilities(), [0.5, 0.5])
    bandit.add(np.array([0]), np.array([1.0]))
    assert_allclose(bandit.probabilities(), [0.1, 0.9])
    bandit.add(np.array([1, 0, 0]), np.array([0.5, 0, 1]))
    assert_allclose(bandit.bounds(), [1.244017, 1.5], 1e-6)
    bandit.add(np.array([1, 1]), np.array([-3.0, -1]))
    assert_allclose(bandit.means_and_counts(), [[0.5, -2], [2, 2]])
    assert_allclose(bandit.probabilities(), [0.9, 0.1])


def played(algorithm, **values):
    values |= {"bonus": "tests.bonuses:One", "arms": 4, "initializer": "truncated_normal"}
    settings, network = small_network(algorithm, env=task("Counting"), **values)
    actor, learner = make_actor(settings, network), load_algorithm(algorithm).make_learner(network, settings)
    return learner, actor.unroll(12), actor.unroll(12)


@pytest.mark.parametrize("recurrent", [False, True])
def test_an_arm_lasts_one_episode_and_is_the_one_that_acted(recurrent):
    learner, first, unroll = played("impala", recurrent=recurrent)
    arms, network = unroll.extras[ARM], learner.network
    changes = arms[1:] != arms[:-1]
    assert changes.any() and (unroll.steps.step_type[1:][changes] == FIRST).all()
    assert_array_equal(first.extras[ARM][-1], arms[0])
    assert_allclose(
        network(unroll.steps, unroll.initial_state, arms=arms).policy[:-1], unroll.behaviour, atol=1e-5
    )
    network.family.best_arm.assign(2.0)
    is_same = np.isclose(network(unroll.steps, unroll.initial_state).policy[:-1], unroll.behaviour, atol=1e-5)
    assert_array_equal(is_same.all(axis=-1), arms[:-1] == 2)


@pytest.mark.parametrize("algorithm", ["impala", "rnd"])
def test_both_returns_take_the_arms_discount_and_the_advantage_its_share(algorithm):
    values = {
        "discount": 0.9,
        "intrinsic_discount": 0.2,
        "intrinsic_coefficient": 0.3,
        "reward_clipping": "none",
    }
    values |= {"vtrace_lambda": 0} if algorithm == "impala" else {"gae_lambda": 0, "extrinsic_coefficient": 1}
    learner, _, unroll = played(algorithm, **values)
    network, arms, (actions, rewards, discounts, valid, _) = (
        learner.network,
        unroll.extras[ARM],
        to_transitions(unroll),
    )
    gammas = np.array([0.9, 0.8, 0.6, 0.2])[arms[:-1]] * discounts
    shares, bonuses = bonus_shares(4)[arms[:-1]], np.full(valid.shape, 2, np.float32)
    output, intrinsic = network.with_values(unroll.steps, unroll.initial_state, arms=arms)
    intrinsic = intrinsic if algorithm == "impala" else intrinsic.intrinsic
    errors = [
        r + gammas * v[1:] - v[:-1] for r, v in ((rewards, output.value.numpy()), (2, intrinsic.numpy()))
    ]
    if algorithm == "rnd":
        advantages = learner.targets(unroll, tf.constant(bonuses)).advantages
        assert_allclose(advantages, valid * (errors[0] + 0.3 * shares * errors[1]), 1e-5)
        return
    _, metrics = learner.loss(with_bonuses(unroll, bonuses))
    for name, error in zip(("value_loss", "intrinsic_value_loss"), errors, strict=True):
        assert float(metrics[name]) == pytest.approx(np.mean(0.5 * error[valid] ** 2), rel=1e-4)
    # With λ = 0 the next target is one TD error beyond the next value.
    later = [np.concatenate([(valid * error)[1:], 0 * error[:1]]) for error in errors]
    advantages = errors[0] + gammas * later[0] + shares * (errors[1] + gammas * later[1])
    taken = np.take_along_axis(tf.nn.log_softmax(unroll.behaviour).numpy(), actions[..., None], -1)[..., 0]
    assert float(metrics["policy_loss"]) == pytest.approx(-np.mean((advantages * taken)[valid]), rel=1e-4)


@pytest.mark.parametrize("algorithm", ["impala", "rnd"])
def test_the_arms_learn_apart_and_the_bandit_its_checkpoint_and_the_export_take_the_greedy_one(
    algorithm, tmp_path
):
    values = {"env": f"{__name__}:Temptation", "bonus": f"{__name__}:Curiosity", "intrinsic_coefficient": 1}
    values |= {"arms": 2, "bandit_window": 60, "synchronous": True, "total_frames": 6000, "log_seconds": 0}
    values |= {"optimizer": "adam", "optimizer_epsilon": 1e-8, "learning_rate": 0.01, "envs_per_actor": 8}
    # Without entropy both arms can settle on one action before the network tells them apart.
    values |= {"entropy_cost": 0.05, "entropy_decay": 0.02}
    small_run(tmp_path, algorithm, **values)
    line, episodes = (
        read_lines(tmp_path / "metrics.jsonl")[-1],
        read_lines(tmp_path / "episodes.jsonl")[-300:],
    )
    assert line["arm_return/0"] > 0.9 and line["arm_return/1"] < 0.1 and line["arm_probability/0"] == 0.75
    assert np.mean([episode["arm"] == 0 for episode in episodes]) == pytest.approx(0.75, abs=0.08)
    assert all(e["bonus"] == 4 * e["arm"] * (1 - e["return"]) for e in episodes)
    assert rl_core.evaluate(rl_core.load_export(tmp_path / "export"), episodes=20)["mean_return"] >= 0.9

    settings, network = small_network(algorithm, **values)
    learner = load_algorithm(algorithm).make_learner(network, settings)
    Checkpoints(tmp_path, print, learner=learner).resume()
    assert learner.family.bandit.means_and_counts()[0].tolist() == [line[f"arm_return/{j}"] for j in (0, 1)]


@pytest.mark.parametrize(("algorithm", "values"), [("impala", {}), ("rnd", {"intrinsic_coefficient": 0})])
def test_a_family_needs_a_bonus(algorithm, values):
    with pytest.raises(rl_core.InputError, match="Choose a --bonus"):
        small_settings(algorithm, arms=4, **values)
