"""Nests, composite actions and masks under TF-Agents."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.environments import TFPyEnvironment, utils
from tf_agents.policies.py_tf_eager_policy import SavedModelPyTFEagerPolicy

from acer_tf import AcerAgent
from impala_tf import ImpalaAgent
from rl_core import InputError
from rl_core.adapters import load_environment
from rl_core.adapters.export import export_for_tf_agents
from rnd_tf import RndAgent
from tests.harness import as_policy, same_weights, small_network, user_task
from tests.rl_core.adapters.test_agents import collect, make_agent
from tests.stacks import needs_envpool
from tests.user_tasks import variant


@pytest.mark.parametrize(
    "env",
    [
        user_task("Buttons"),
        pytest.param("envpool/Pendulum-v1", marks=needs_envpool),
        variant(reward=lambda self, action: np.array([1.0])),
    ],
    ids=str,
)
def test_tf_agents_finds_the_environment_valid(env):
    utils.validate_py_environment(load_environment(env), episodes=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name", "recurrent"),
    [(ImpalaAgent, "Mixed", True), (AcerAgent, "MaskedDials", False), (RndAgent, "Buttons", True)],
)
def test_an_agent_learns_from_the_policy_that_acted(kind, name, recurrent):
    env = load_environment(user_task(name), 4, action_masks=name == "MaskedDials")
    agent = make_agent(kind, env, recurrent=recurrent)
    experience, before = collect(agent, env), agent.network.get_weights()
    metrics = agent.loss(experience).extra
    assert float(metrics.get("importance_weight_max", 1)) == pytest.approx(1, abs=1e-4)
    assert abs(metrics.get("kl_divergence", 0)) < 1e-6
    assert np.isfinite(tf.function(agent.train)(experience).loss)
    assert not same_weights(before, agent.network.get_weights())

    step, state = TFPyEnvironment(env).reset(), agent.policy.get_initial_state(4)
    modes = tf.nest.map_structure(
        lambda each: each.mode(), agent.collect_policy.distribution(step, state).action
    )
    tf.nest.map_structure(np.testing.assert_allclose, modes, agent.policy.action(step, state).action)


def test_an_export_for_tf_agents_takes_nests_whose_keys_are_names(tmp_path):
    def export(name, **values):
        policy = as_policy(*small_network(env=user_task(name), **values))
        export_for_tf_agents(policy.network, policy.description, tmp_path / name)
        return SavedModelPyTFEagerPolicy(str(tmp_path / name), load_specs_from_pbtxt=True)

    loaded = export("MaskedDials", action_masks=True)
    env = load_environment(user_task("MaskedDials"), action_masks=True)
    assert env.step(loaded.action(env.reset()).action).is_mid()
    with pytest.raises(InputError, match="'low bit' is no valid name"):
        export("Buttons")


def test_an_agent_warns_of_a_scale_that_its_spec_gets_wrong(capfd):
    env = load_environment(user_task("Board"), 2)
    agent = make_agent(ImpalaAgent, env)
    for _ in range(2):
        agent.train(collect(agent, env))
    assert capfd.readouterr().err.count("is divided by 255. Pass observation_scale") == 1
