import json
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from launchers.algorithms import DEFAULTS
from rl_core import InputError, load_export
from rl_core.evaluation.export import export_policy
from rl_core.ops.distributions import distribution_for
from rl_core.trajectory import FIRST, LAST
from tests.harness import as_policy, make_actor, small_network, task
from tests.stacks import HAS_REVERB

EVERY_KIND = [
    (algorithm, name, recurrent)
    for algorithm, continuous in zip(DEFAULTS, ["Matrix", "Continuous", "Scalar"], strict=True)
    for name in ("Offset", continuous)
    for recurrent in (False, True)
]


def exported(settings, network, folder):
    export_policy(network, as_policy(settings, network).description, folder / "export")
    return tf.saved_model.load(str(folder / "export")).signatures["serving_default"]


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "name", "recurrent"), EVERY_KIND)
def test_every_form_of_a_policy_agrees_over_two_episodes(tmp_path, algorithm, name, recurrent):
    settings, network = small_network(
        algorithm, env=task(name), recurrent=recurrent, normalise_observations="running"
    )
    generator, actions = np.random.default_rng(0), network.spec.action
    for weight in network.trainable_variables:  # New heads are so near zero that errors would hide.
        weight.assign_add(generator.normal(scale=0.3, size=weight.shape))
    network.body.track_observations(make_actor(settings, network, seed=1).unroll(10).steps)
    steps = make_actor(settings, network).unroll(24).steps
    assert (steps.step_type[0] == FIRST).all() and ((steps.step_type == LAST).sum(0) >= 2).all()
    live = network(steps, network.initial_state(4))
    greedy = [actions.to_environment(row.numpy()) for row in distribution_for(actions, live.policy).mode()]
    assert len(np.unique(greedy)) > 1

    serve = exported(settings, network, tmp_path)
    types = serve.structured_input_signature[1]
    state = np.ones((4, network.body.state_size))
    for t, expected in enumerate(greedy):
        inputs = {
            "observation": steps.observation[t],
            "is_first": steps.step_type[t] == FIRST,
            "prev_action": actions.to_environment(steps.prev_action[t]),
            "reward": steps.reward[t],
            "state": state,
        }
        outputs = serve(
            **{key: tf.constant(np.array(inputs[key], s.dtype.as_numpy_dtype)) for key, s in types.items()}
        )
        state = outputs.get("state")
        np.testing.assert_allclose(outputs["value"], live.value[t], atol=1e-4)
        np.testing.assert_allclose(outputs["greedy_action"], expected, atol=1e-4)
        if name == "Offset":
            np.testing.assert_allclose(outputs["logits"], live.policy[t], atol=1e-4)
            assert set(np.array(outputs["action"])) <= {7, 8, 9}
        else:
            assert all(action in actions.space for action in np.array(outputs["action"]))

    if HAS_REVERB:
        assert_tf_agents_policies_agree(settings, network, steps, live, greedy, tmp_path)


def assert_tf_agents_policies_agree(settings, network, steps, live, greedy, tmp_path):
    from tf_agents.policies.py_tf_eager_policy import SavedModelPyTFEagerPolicy
    from tf_agents.trajectories import TimeStep

    from rl_core.adapters import NetworkPolicy
    from rl_core.adapters.export import export_for_tf_agents

    export_for_tf_agents(network, as_policy(settings, network).description, tmp_path / "agents", greedy=True)
    saved = SavedModelPyTFEagerPolicy(
        str(tmp_path / "agents"), load_specs_from_pbtxt=True, batch_time_steps=False
    )
    for policy in (NetworkPolicy(network, greedy=True), saved):
        state = policy.get_initial_state(4)
        for t, expected in enumerate(greedy):
            if network.body.state_size:  # The recorded episodes took sampled actions, not this policy's.
                state = {"core": state["core"], "prev_action": tf.constant(steps.prev_action[t])}
            fields = (steps.step_type, steps.reward, steps.discount, steps.observation)
            action, state, info = policy.action(TimeStep(*(tf.constant(rows[t]) for rows in fields)), state)
            np.testing.assert_allclose(info["behaviour"], live.policy[t], atol=1e-4)
            np.testing.assert_allclose(action, expected, atol=1e-4)


def test_exported_samples_and_deviations_are_in_the_environments_units(tmp_path):
    settings, network = small_network(env=task("Continuous"))
    network.policy_head.log_stddev.assign(tf.math.log([0.1, 0.2]))
    outputs = exported(settings, network, tmp_path)(observation=tf.zeros((5000, 4)))
    np.testing.assert_allclose(outputs["mean"][0], [5, -4.5])
    np.testing.assert_allclose(outputs["stddev"][0], [0.5, 0.1], rtol=1e-5)
    np.testing.assert_allclose(np.std(outputs["action"], axis=0), [0.5, 0.1], rtol=0.1)


def test_float32_actions_stay_within_float64_bounds(tmp_path):
    settings, network = small_network(env=task("Tenths"))
    network.policy_head.log_stddev.assign([3.0])
    actions = exported(settings, network, tmp_path)(observation=tf.zeros((200, 4)))["action"].numpy()
    assert -0.1 <= float(actions.min()) < -0.0999 and 0.0999 < float(actions.max()) <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tiny", "shallow"])
def test_an_atari_export_loads_without_this_package_and_says_what_it_expects(tmp_path, name):
    settings, network = small_network(env="pong", network=name, sticky_actions=0.25)
    exported(settings, network, tmp_path)
    program = """
import sys
sys.modules.update(dict.fromkeys(["rl_core", "impala_tf", "reverb", "gymnasium", "tf_agents"]))
import tensorflow as tf
serve = tf.saved_model.load("export").signatures["serving_default"]
print([serve(observation=tf.zeros((n, 4, 84, 84), tf.uint8))["logits"].shape.as_list() for n in (1, 7)])
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "[[1, 6], [7, 6]]\n", result.stderr

    stated = json.loads((tmp_path / "export" / "preprocessing.json").read_text())
    assert stated["observation"] == {"shape": [4, 84, 84], "dtype": "uint8"}
    assert stated["action"] == {"count": 6, "start": 0} and "84x84" in " ".join(stated["preprocessing"])
    assert stated["protocol"].items() >= {"env": "ALE/Pong-v5", "sticky_actions": 0.25}.items()


def test_a_loaded_policy_keeps_its_own_memory_within_an_episode(tmp_path):
    settings, network = small_network(env=task("Continuous"), recurrent=True)
    folder = tmp_path / "odd [name]*"
    export_policy(network, as_policy(settings, network).description, folder)
    policy, observation = load_export(folder), np.ones(4)
    first, second = (policy.act(observation, reward=0.5, greedy=True) for _ in range(2))
    start = policy.respond([observation], is_first=[True])
    following = policy.respond([observation], prev_action=[first], reward=[0.5], state=start["state"])
    np.testing.assert_array_equal([first, second], [start["greedy_action"][0], following["greedy_action"][0]])
    policy.reset()
    assert (policy.act(observation, greedy=True) == first).all() and (first != second).all()
    with pytest.raises(InputError, match=r"must have shape \(4,\), but has \(3,\)"):
        policy.act(np.ones(3))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("preprocessing.json", "{", "cannot be read"),
        ("preprocessing.json", '{"format_version": 2}', "Upgrade"),
        ("preprocessing.json", '{"format_version": 1}', "lacks algorithm"),
        ("saved_model.pb", "", "cannot be loaded"),
        ("policy_specs.pbtxt", "", "for TF-Agents"),
    ],
)
def test_an_export_that_cannot_be_used_is_refused(tmp_path, name, content, message):
    description = as_policy(*small_network(env=task("Vector"))).description
    (tmp_path / "preprocessing.json").write_text(json.dumps(description))
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_export(tmp_path)
