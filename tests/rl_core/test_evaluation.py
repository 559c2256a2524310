import subprocess
import sys

import imageio_ffmpeg
import numpy as np
import pytest
import tensorflow as tf

from launchers.algorithms import DEFAULTS
from rl_core.environments.factory import make_environments
from rl_core.evaluation import episodes
from rl_core.evaluation.episodes import play_episodes
from rl_core.evaluation.export import export_policy
from rl_core.trajectory import FIRST
from tests.harness import make_actor, small_network, task


def exported(network, folder):
    export_policy(network, folder / "export")
    return tf.saved_model.load(str(folder / "export")).signatures["serving_default"]


@pytest.mark.parametrize("algorithm", DEFAULTS)
@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("name", ["Offset", "Matrix", "Scalar"])
def test_the_export_equals_the_live_network_across_episodes(tmp_path, algorithm, name, recurrent):
    settings, network = small_network(
        algorithm, env=task(name), recurrent=recurrent, normalise_observations="running"
    )
    actor, actions = make_actor(settings, network), network.spec.action
    network.body.track_observations(actor.unroll(10).steps)
    serve, unroll = exported(network, tmp_path), actor.unroll(15)
    steps, state = unroll.steps, unroll.initial_state
    assert (steps.step_type[1:] == FIRST).any()
    live = network(steps, state)
    for t in range(16):
        inputs = {"observation": steps.observation[t]}
        if recurrent:
            inputs |= {"is_first": steps.step_type[t] == FIRST, "reward": steps.reward[t], "state": state}
            inputs["prev_action"] = actions.to_environment(steps.prev_action[t])
        outputs = {
            key: value.numpy() for key, value in serve(**tf.nest.map_structure(tf.constant, inputs)).items()
        }
        state, policy = outputs.get("state"), live.policy[t].numpy()
        np.testing.assert_allclose(outputs["value"], live.value[t], atol=1e-5)
        if name == "Offset":
            np.testing.assert_allclose(outputs["logits"], policy, atol=1e-5)
            np.testing.assert_array_equal(outputs["greedy_action"], 7 + policy.argmax(-1))
            assert set(outputs["action"]) <= {7, 8, 9}
        elif name == "Scalar":
            np.testing.assert_array_equal(outputs["greedy_action"], actions.to_environment(policy[:, :2]))
        else:
            np.testing.assert_allclose(outputs["mean"], 1 + policy[:, :4].reshape(-1, 2, 2), atol=1e-5)
            np.testing.assert_allclose(
                outputs["greedy_action"], actions.to_environment(policy[:, :4]), atol=1e-5
            )
            assert all(action in actions.space for action in outputs["action"])


def test_exported_samples_and_deviations_are_in_the_environments_units(tmp_path):
    _, network = small_network(env=task("Continuous"))
    network.policy_head.log_stddev.assign(tf.math.log([0.1, 0.2]))
    outputs = exported(network, tmp_path)(observation=tf.zeros((5000, 4)))
    np.testing.assert_allclose(outputs["mean"][0], [5, -4.5])
    np.testing.assert_allclose(outputs["stddev"][0], [0.5, 0.1], rtol=1e-5)
    np.testing.assert_allclose(np.std(outputs["action"], axis=0), [0.5, 0.1], rtol=0.1)


def test_the_export_loads_without_this_package_and_takes_any_batch(tmp_path):
    export_policy(small_network(env="pong", network="shallow")[1], tmp_path / "export")
    program = """
import sys
sys.modules.update(dict.fromkeys(["rl_core", "impala_tf", "reverb", "gymnasium", "tf_agents"]))
import tensorflow as tf
serve = tf.saved_model.load("export").signatures["serving_default"]
print([serve(observation=tf.zeros((n, 4, 84, 84), tf.uint8))["logits"].shape.as_list() for n in (1, 7)])
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "[[1, 6], [7, 6]]\n", result.stderr


def test_short_episodes_are_not_favoured(monkeypatch):
    monkeypatch.setattr(episodes, "allotted_cpus", lambda: 1)
    settings, network = small_network(env=task("SeedLength"))
    played = play_episodes(network, settings.environment, 24, seed=0)
    assert sorted(episode.length for episode in played) == [1] * 12 + [20] * 12


def test_an_endless_episode_ends_at_the_cap(monkeypatch):
    monkeypatch.setattr(episodes, "ATARI_FRAME_CAP", 30)
    settings, network = small_network(env=task("Endless"))
    assert play_episodes(network, settings.environment, 1, seed=0) == [(60, 30)]


def test_the_video_is_the_first_episode_in_colour(tmp_path):
    settings, network = small_network(env="breakout", network="mlp", max_episode_frames=120)
    played = play_episodes(network, settings.environment, 2, seed=0, video=tmp_path / "film.mp4")
    header, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "film.mp4"))
    assert header["size"] == (160, 210) and len(frames) == played[0].length + 1
    assert np.ptp(np.frombuffer(frames[-1], np.uint8).reshape(-1, 3), axis=1).max() > 100


def test_the_filmed_game_is_the_one_being_played():
    settings, _ = small_network(env="breakout", network="mlp", sticky_actions=0.25)
    environments = make_environments(settings.environment, 3, seed=4, render=True)
    generator = np.random.default_rng(0)
    for _ in range(150):
        step = environments.step(environments.spec.action.random(generator, 3))
        grey = environments.simulator.render() @ [0.299, 0.587, 0.114]
        shrunk = tf.image.resize(grey[..., None], (84, 84), "area")[..., 0]
        assert np.abs(shrunk - step.observation[0, -1]).max() < 15
