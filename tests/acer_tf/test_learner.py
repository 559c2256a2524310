import io
import threading

import numpy as np
import pytest

from acer_tf.agent import ACER
from acer_tf.learner import AcerLearner
from rl_core.errors import InputError
from rl_core.storage.checkpoints import Checkpoints
from rl_core.training import memory
from rl_core.training.batches import BatchReader
from tests.harness import (
    read_lines,
    same_weights,
    small_network,
    small_run,
    small_settings,
    task,
    transported_unrolls,
)


def learner_and_unrolls(count=1, **values):
    settings, network = small_network("acer", **values)
    return AcerLearner(network, settings), transported_unrolls(settings, network, count)


@pytest.mark.slow
@pytest.mark.parametrize(
    "values",
    [
        {"env": task("Continuous"), "recurrent": True, "separate_critic": True},
        {
            "env": task("Unbounded"),
            "dueling": False,
            "trust_region": False,
            "truncation": False,
            "retrace": False,
        },
        {"env": "breakout", "max_episode_frames": 28, "network": "shallow"},
        {"env": "breakout", "max_episode_frames": 28, "network": "deep", "recurrent": True},
    ],
    ids=str,
)
def test_weights_are_1_on_policy_and_an_update_moves_every_kernel(values):
    learner, (_, unroll) = learner_and_unrolls(count=2, **values)
    metrics = learner.loss(unroll)[1]
    np.testing.assert_allclose([metrics["importance_weight"], metrics["importance_weight_max"]], 1, atol=1e-5)
    kernels = [weight for weight in learner.network.trainable_variables if weight.shape.rank > 1]
    before = [kernel.numpy() for kernel in kernels]
    assert np.isfinite(list(learner.update(unroll, 0.0).values())).all()
    assert not any(np.array_equal(*pair) for pair in zip(before, kernels, strict=True))


def test_the_average_network_starts_equal_and_trails_by_alpha():
    learner, (unroll,) = learner_and_unrolls(
        env=task("Vector"), average_decay=0.8, learning_rate=0.5, normalise_observations="running"
    )
    expected = [weight.numpy() for weight in learner.network.trainable_variables]
    for _ in range(2):
        learner.update(unroll, 0.0)
        expected = [
            0.8 * old + 0.2 * new
            for old, new in zip(expected, learner.network.trainable_variables, strict=True)
        ]
    for average, value in zip(learner.average_network.trainable_variables, expected, strict=True):
        np.testing.assert_allclose(average, value, atol=1e-6)
    assert learner.average_network.body.encoder.moments.count == 2 * 5 * 4


@pytest.mark.parametrize("on_policy", [True, False])
def test_replay_steps_are_poisson_and_all_share_one_trace(on_policy):
    learner, (fresh, old) = learner_and_unrolls(
        count=2,
        env=task("Vector"),
        replay_ratio=1.5,
        on_policy_update=on_policy,
        normalise_observations="running",
    )
    counts = [learner.update(fresh, index / 300, lambda size: old)["replay_updates"] for index in range(300)]
    assert np.mean(counts) == pytest.approx(1.5, abs=0.25) and np.var(counts) == pytest.approx(1.5, abs=0.45)
    assert learner.optimizer.steps == sum(counts) + 300 * on_policy
    assert learner.network.body.encoder.moments.count == 300 * 5 * 4  # Fresh steps only.
    assert learner.compiled_step.experimental_get_tracing_count() == 1
    assert learner.compiled_bookkeeping.experimental_get_tracing_count() == 1


def test_ratio_0_is_on_policy_and_repeats_from_its_seed(tmp_path):
    output = io.StringIO()
    values = {"env": task("Continuous"), "replay_ratio": 0, "synchronous": True, "output": output}
    first, again = (small_run(tmp_path / name, "acer", **values).network.get_weights() for name in "ab")
    assert same_weights(first, again) and "Replay" not in output.getvalue()
    assert all(line["replay_updates"] == 0 for line in read_lines(tmp_path / "a" / "metrics.jsonl"))


@pytest.mark.slow
def test_a_checkpoint_holds_the_average_network(tmp_path):
    values = {
        "env": task("Continuous"),
        "replay_start": 200,
        "log_seconds": 0.0,
        "normalise_observations": "running",
    }
    settings, network = small_network("acer", **values)
    learner = AcerLearner(network, settings)
    initial = [weight.numpy() for weight in network.trainable_variables]
    first = small_run(tmp_path, "acer", **values, total_frames=400, learning_rate=0.05)
    Checkpoints(tmp_path, print, network=network, learner=learner).resume()
    assert same_weights(network.get_weights(), first.network.get_weights())
    average = learner.average_network.trainable_variables
    assert not same_weights(average, initial) and not same_weights(average, network.trainable_variables)
    assert learner.average_network.body.encoder.moments.count > 4000 + 400 - 1


@pytest.mark.parametrize(("steps", "warns"), [(1000, False), (10**9, True)])
def test_start_up_warns_when_replay_cannot_fit(monkeypatch, steps, warns):
    monkeypatch.setattr(memory, "allotted_memory", lambda: 50 * 10**9)
    monkeypatch.setattr("rl_core.training.setup.allotted_memory", lambda: 50 * 10**9)
    settings, network = small_network(
        "acer", env="pong", network="shallow", replay_steps=steps, replay_start=0
    )
    lines = list(memory.describe_replay(ACER.replay(settings), network, settings))
    assert lines[0].startswith(f"Replay: {steps:,} steps, about ")
    assert ["Lower --replay_steps" in line for line in lines[1:]] == [True] * warns


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"replay_ratio": 0, "on_policy_update": False}, "nothing is learnt"),
        ({"replay_steps": 50}, "never start"),
    ],
)
def test_settings_that_could_not_learn_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        small_settings("acer", **values)


def test_a_stop_cuts_a_long_string_of_replay_steps_short(tmp_path, monkeypatch):
    stop, draw = threading.Event(), BatchReader.replay

    def draw_then_stop(reader, count):
        stop.set()
        return draw(reader, count)

    monkeypatch.setattr(BatchReader, "replay", draw_then_stop)
    small_run(tmp_path, "acer", stop, env=task("Vector"), replay_ratio=100, replay_start=0)
    assert [line["replay_updates"] for line in read_lines(tmp_path / "metrics.jsonl")] in ([0], [1])


def test_the_entropy_cost_falls_geometrically_over_the_budget():
    values = {"entropy_cost": 0.8, "entropy_decay": 0.25, "trust_region": False}
    learner, (unroll,) = learner_and_unrolls(env=task("Vector"), learning_rate=0, **values)
    first, middle, last = (learner.update(unroll, spent) for spent in (0, 0.5, 1))
    # The loss holds −π·∇H = 1 − H times the cost, which is 0.8, 0.4 and 0.2.
    falls = [(first["loss"] - later["loss"]) / (1 - first["entropy"]) for later in (middle, last)]
    np.testing.assert_allclose(falls, [0.4, 0.6], rtol=1e-3)
