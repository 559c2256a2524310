import threading

import imageio_ffmpeg
import numpy as np
import pytest
import tensorflow as tf

from rl_core import InputError, evaluate, load_export
from rl_core.environments.factory import make_environments
from rl_core.evaluation import scores
from rl_core.evaluation.export import export_policy
from rl_core.evaluation.table import result_lines
from tests.harness import as_policy, small_network, task


def small_policy(**values):
    return as_policy(*small_network(**values))


def test_short_episodes_are_not_favoured():
    result = evaluate(small_policy(env=task("SeedLength")), episodes=48)
    assert sorted(result["lengths"]) == [1] * 24 + [20] * 24
    assert result["mean_return"] == result["median_return"] == 10.5


def test_an_endless_episode_ends_at_the_cap(monkeypatch):
    monkeypatch.setattr(scores, "ATARI_FRAME_CAP", 30)
    result = evaluate(small_policy(env=task("Endless")), episodes=1)
    assert (result["returns"], result["lengths"], result["confidence_interval"]) == ([60], [30], None)
    assert result["protocol"] == {"env": task("Endless"), "max_episode_frames": 30}


def test_the_confidence_interval_is_students():
    # The deviation is sqrt(10), and tables give t = 2.776 for 4 degrees of freedom.
    margin = 2.776 * (10 / 5) ** 0.5
    assert scores.confidence_interval([1, 3, 5, 7, 9]) == pytest.approx([5 - margin, 5 + margin], abs=1e-3)


def test_sampled_actions_follow_the_policy():
    # Episodes of 3, 4 and 5 steps pay 10 for each step's number, and the action.
    settings, network = small_network(env=task("Counting"))
    head = network.policy_head.linear
    head.set_weights([np.zeros(head.kernel.shape), np.log([0.1, 0.2, 0.7])])
    sampled, greedy = (evaluate(as_policy(settings, network), episodes=480, greedy=g) for g in (False, True))
    assert greedy["mean_return"] == pytest.approx(310 / 3 + 4 * 2)
    assert sampled["mean_return"] == pytest.approx(310 / 3 + 4 * 1.6, abs=0.2)

    # The reward is -4 times the squared miss, in whole ranges. The mean is off by a quarter in both.
    settings, network = small_network(env=task("Target"))
    head = network.policy_head
    head.linear.set_weights([np.zeros_like(weight) for weight in head.linear.get_weights()])
    head.log_stddev.assign(np.log([0.3, 0.3]))
    sampled, greedy = (evaluate(as_policy(settings, network), episodes=2000, greedy=g) for g in (False, True))
    assert greedy["mean_return"] == pytest.approx(-0.5)
    assert sampled["mean_return"] == pytest.approx(-0.5 - 4 * 2 * 0.15**2, abs=0.03)


def test_an_export_alone_plays_the_same_episodes_from_the_same_seed(tmp_path):
    policy = small_policy(env="Pendulum-v1", recurrent=True, max_episode_frames=15)
    export_policy(policy.network, policy.description, tmp_path)
    returns = evaluate(policy, episodes=3, seed=4)["returns"]
    assert evaluate(load_export(tmp_path), episodes=3, seed=4)["returns"] == pytest.approx(returns)
    assert evaluate(policy, episodes=3, seed=5)["returns"] != pytest.approx(returns)


def test_another_environment_must_have_the_same_spaces():
    policy = small_policy(env="CartPole-v1")
    assert evaluate(policy, "CartPole-v0", episodes=1)["protocol"]["max_episode_frames"] == 200
    with pytest.raises(InputError, match=r"policy's action is .*'count': 2.* but .*'count': 3"):
        evaluate(policy, task("Vector"))


def test_a_stopped_evaluation_gives_no_result():
    stop = threading.Event()
    stop.set()
    with pytest.raises(InterruptedError, match="0 of 30"):
        evaluate(small_policy(env="CartPole-v1"), stop=stop)


def test_a_policy_that_does_nothing_is_filmed_in_colour_up_to_the_cap(tmp_path):
    settings, network = small_network(env="breakout", network="mlp", max_noops=0)
    network.policy_head.linear.bias.assign([100, 0, 0, 0])
    film = tmp_path / "film.mp4"
    result = evaluate(as_policy(settings, network), episodes=2, video=film, max_episode_frames=120)
    header, *frames = imageio_ffmpeg.read_frames(str(film))
    assert result["lengths"] == [30, 30] and result["protocol"]["max_episode_frames"] == 120
    assert header["size"] == (160, 210) and len(frames) == 31
    assert np.ptp(np.frombuffer(frames[-1], np.uint8).reshape(-1, 3), axis=1).max() > 100

    # Random play scores 1.7, the human 30.5 and the paper's deep agent 787.34.
    assert result["human_normalised"] == pytest.approx(-1.7 / 28.8)
    rows = [line.split() for line in result_lines(result)]
    assert ["This", "policy", "0.00", "-5.9%"] in rows
    assert ["IMPALA", "paper,", "deep", "787.34", "2727.9%"] in rows


def test_the_filmed_game_is_the_one_being_played():
    settings, _ = small_network(env="breakout", network="mlp", sticky_actions=0.25)
    environments = make_environments(settings.environment, 3, seed=4, render=True)
    generator = np.random.default_rng(0)
    for _ in range(150):
        step = environments.step(environments.spec.action.random(generator, 3))
        grey = environments.simulator.render() @ [0.299, 0.587, 0.114]
        shrunk = tf.image.resize(grey[..., None], (84, 84), "area")[..., 0]
        assert np.abs(shrunk - step.observation[0, -1]).max() < 15
