import keras
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.drivers.dynamic_episode_driver import DynamicEpisodeDriver
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments import TFPyEnvironment, suite_gym
from tf_agents.metrics import tf_metrics
from tf_agents.policies.greedy_policy import GreedyPolicy
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy
from tf_agents.train import Learner

from acer_tf import AcerAgent
from impala_tf import ImpalaAgent
from rl_core import InputError
from rl_core.adapters import NetworkPolicy, load_environment
from rl_core.adapters.agent import to_unroll
from rl_core.trajectory import FIRST, to_transitions
from rnd_tf import RndAgent
from tests.harness import same_weights, small_network, task

SMALL = {"unroll_length": 6, "mlp_sizes": (8,), "core_size": 4, "seed": 1}
OWN = {RndAgent: {"epochs": 1, "minibatches": 2, "bonus_sizes": (8,), "bonus_features": 8}}


def make_agent(kind, env, **settings):
    return kind(env.time_step_spec(), env.action_spec(), **SMALL | OWN.get(kind, {}) | settings)


def collect(agent, env, skipped=2):
    """Trajectories [B, T + 1] that start after `skipped` steps."""
    rows, length = [], agent.train_sequence_length
    policy = PyTFEagerPolicy(agent.collect_policy, use_tf_function=True, batch_time_steps=False)
    driver = PyDriver(env, policy, [rows.append], max_steps=env.batch_size * (skipped + length))
    driver.run(env.reset(), policy.get_initial_state(env.batch_size))
    return tf.nest.map_structure(lambda *fields: tf.stack(fields, axis=1), *rows[skipped : skipped + length])


def test_trajectories_become_unrolls_with_nothing_shifted():
    env = load_environment(task("Counting"), 2)
    unroll = to_unroll(collect(make_agent(ImpalaAgent, env, recurrent=True), env), tf.float32)
    steps = tf.nest.map_structure(np.array, unroll.steps)
    _, count, action = np.moveaxis(steps.observation, -1, 0)
    acted = steps.step_type != FIRST
    assert count[:, 0].tolist() == [2, 3, 0, 1, 2, 3, 4]
    np.testing.assert_array_equal(steps.prev_action[acted], action[acted])
    np.testing.assert_array_equal(steps.reward, acted * (10 * count + action))
    assert steps.discount[1:, 0].tolist() == [0, 1, 1, 1, 1, 1]
    assert to_transitions(unroll).valid[:, 0].numpy().tolist() == [1, 0, 1, 1, 1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [ImpalaAgent, AcerAgent, RndAgent])
@pytest.mark.parametrize(("name", "recurrent"), [("Offset", False), ("Matrix", True)])
def test_an_agent_trains_under_tf_agents_learner_and_is_restored_whole(tmp_path, kind, name, recurrent):
    env = load_environment(task(name), 4)
    agent = make_agent(kind, env, recurrent=recurrent, anneal_steps=4, learning_rate=0.002)
    experience = collect(agent, env)
    metrics = {name: float(value) for name, value in agent.loss(experience).extra.items()}
    # With unchanged weights, the policy that learns is the one that acted.
    if kind is RndAgent:
        assert abs(metrics["kl_divergence"]) < 1e-6
    else:
        assert metrics["importance_weight"] == pytest.approx(1, abs=1e-4) == metrics["importance_weight_max"]

    before = agent.network.get_weights()
    learner = Learner(
        str(tmp_path),
        agent.train_step_counter,
        agent,
        lambda: tf.data.Dataset.from_tensors((experience, ())).repeat(),
        checkpoint_interval=3,
        summary_interval=1,
    )
    result = learner.run(iterations=3)
    assert agent.train_step_counter == 3 and float(result.extra["learning_rate"]) == pytest.approx(0.001)
    assert np.isfinite(result.loss) and not same_weights(before, agent.network.get_weights())

    # With no dataset, the learner traces `train` for batches of any size.
    other = make_agent(kind, env, recurrent=recurrent, seed=2)
    Learner(str(tmp_path), other.train_step_counter, other)
    assert other.train_step_counter == 3 and same_weights(other.learner.variables, agent.learner.variables)


def test_an_rnd_iteration_gives_the_policy_the_launchers_update():
    env = load_environment(task("Vector"), 32)  # The preset's batch, which the launcher's learner expects.
    ours, launchers = (make_agent(RndAgent, env, minibatches=1, epochs=2) for _ in range(2))
    experience, random_play = collect(ours, env), np.random.default_rng(0).normal(size=(50, 4))
    for agent in (ours, launchers):
        agent.bonus.observe(random_play)
    predictor = ours.bonus.predictor.get_weights()
    ours.train(experience)
    unroll = to_unroll(experience, tf.float32)
    per_step, per_environment = np.zeros((7, 32)), np.zeros(32)
    unroll = type(unroll)(*unroll[:3], *[per_step] * 3, *[per_environment] * 3)
    launchers.learner.update(tf.nest.map_structure(np.array, unroll), 0.0)
    for first, second in zip(ours.network.weights, launchers.network.weights, strict=True):
        np.testing.assert_allclose(first, second, atol=1e-6)
    assert same_weights(ours.bonus.encoder.weights, launchers.bonus.encoder.weights)
    assert ours.bonus.optimizer.steps == 2 and not same_weights(predictor, ours.bonus.predictor.get_weights())


def test_on_atari_the_bonus_sees_one_frame_and_the_first_batch_standardises_pixels():
    env = load_environment("pong", 2)
    agent = make_agent(RndAgent, env, unroll_length=2, normalise_observations="random_play")
    experience = collect(agent, env)
    for _ in range(2):
        assert agent.train(experience).extra["bonus"] > 0
    assert agent.settings.model.network == "thesis" and agent.bonus.encoder.encoded_shape == (84, 84, 1)
    assert agent.network.body.encoder.moments.count == 3 * 2


@pytest.mark.slow
def test_an_agent_takes_tf_agents_own_environments():
    env = suite_gym.load("MountainCarContinuous-v0")
    agent = make_agent(ImpalaAgent, env, network=lambda: keras.layers.Dense(3))
    action = PyTFEagerPolicy(agent.policy).action(env.reset()).action
    assert env.action_spec().check_array(action) and env.step(action).is_mid()


@pytest.mark.parametrize("name", ["Offset", "Continuous"])
def test_a_policy_works_with_graph_drivers_metrics_and_wrappers(name):
    _, network = small_network(env=task(name), recurrent=True)
    policy, env = NetworkPolicy(network), TFPyEnvironment(load_environment(task(name), max_episode_frames=1))
    episodes, length = tf_metrics.NumberOfEpisodes(), tf_metrics.AverageEpisodeLengthMetric()
    tf.function(DynamicEpisodeDriver(env, policy, [episodes, length], num_episodes=3).run)()
    assert (episodes.result(), length.result()) == (3, 1)

    inputs = env.reset(), policy.get_initial_state(1)
    wrapped, own = GreedyPolicy(policy).action(*inputs), NetworkPolicy(network, greedy=True).action(*inputs)
    tf.nest.map_structure(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), wrapped, own)
    assert policy.distribution(*inputs).action.log_prob(own.action).shape == (1,)


@pytest.mark.parametrize(
    ("kind", "env", "settings", "message"),
    [
        (AcerAgent, "CartPole-v1", {"replay_ratio": 2.0}, "your loop decides replay_ratio"),
        (ImpalaAgent, "CartPole-v1", {"preset": "a3c.flags"}, "sets --a3c, which this agent cannot run"),
        (RndAgent, "CartPole-v1", {"sampler": "per"}, "has no buffer"),
        (ImpalaAgent, "CartPole-v1", {"anneal_learning_rate": True}, "pass anneal_steps"),
    ],
)
def test_what_an_agent_cannot_do_is_refused(kind, env, settings, message):
    with pytest.raises(InputError, match=message):
        make_agent(kind, load_environment(env), **settings)


def test_experience_that_cannot_be_learnt_from_is_refused():
    env = load_environment("CartPole-v1", 2)
    agent = make_agent(RndAgent, env, minibatches=3)
    experience = collect(agent, env)
    with pytest.raises(InputError, match="at least minibatches=3"):
        agent.train(experience)
    with pytest.raises(InputError, match=r"\[batch, 7\].* \[2, 5\]"):
        agent.train(tf.nest.map_structure(lambda rows: rows[:, :5], experience))
    with pytest.raises(InputError, match="without weights"):
        agent.train(experience, weights=tf.ones(2))
