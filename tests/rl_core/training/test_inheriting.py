import importlib
import io
from pathlib import Path

import numpy as np
import pytest

import impala_tf
from acer_tf.agent import ACER
from impala_tf.agent import IMPALA
from rl_core import InputError
from rl_core.storage.record import read_record
from rl_core.training.setup import set_up
from tests.harness import SMALL, SMALL_RND, same_weights, small_run, small_settings, task, user_task

PARENT = {"env": user_task("Chosen"), "normalise_observations": "random_play", "normalise_rewards": True}
FROZEN = {"learning_rate": 0.0, "total_frames": 20, "seed": 2}


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return small_run(tmp_path_factory.mktemp("parent"), **PARENT, recurrent=True, learning_rate=0.1)


def child(folder, parent, algorithm="impala", **values):
    output = io.StringIO()
    values = PARENT | FROZEN | {"recurrent": True, "init_from": str(parent.folder)} | values
    return small_run(folder, algorithm, output=output, **values).network, output.getvalue()


def test_a_new_run_takes_the_whole_network_and_a_resumed_one_keeps_its_own(tmp_path, parent):
    network, said = child(tmp_path, parent)
    assert same_weights(network.weights, parent.network.weights) and "leaves" not in said
    trained, _ = child(tmp_path, parent, learning_rate=0.1, total_frames=100)
    resumed, said = child(tmp_path, parent, total_frames=140)
    assert same_weights(resumed.weights, trained.weights) and "it takes" not in said
    assert not same_weights(resumed.weights, parent.network.weights)


def test_with_other_actions_it_takes_the_torso_and_says_what_it_left(tmp_path, parent):
    network, said = child(tmp_path, parent, env_kwargs={"actions": 3})
    assert same_weights(network.body.torsos[0].weights, parent.network.body.torsos[0].weights)
    assert not same_weights(network.value_head.weights, parent.network.value_head.weights)
    assert "leaves the recurrent core, since the actions differ and the heads" in said


def test_the_heads_of_a_family_do_not_serve_a_single_policy(tmp_path):
    family = small_run(tmp_path, **PARENT, arms=3, bonus="counts", total_frames=20)
    setup = set_up(IMPALA, small_settings(**PARENT, init_from=str(family.folder)))
    assert "leaves the heads, since the networks differ" in setup.inherited


def test_acer_starts_its_average_network_and_its_normalisers_from_impala(parent):
    values = PARENT | {"recurrent": True, "separate_critic": True, "init_from": str(parent.folder)}
    setup, theirs = set_up(ACER, small_settings("acer", **values)), parent.network.body
    for body in (setup.network.body, setup.learner.average_network.body):
        assert same_weights(body.encoder.weights, theirs.encoder.weights)
        for tower in range(2):
            assert same_weights(body.torsos[tower].weights, theirs.torsos[0].weights)
            assert same_weights(body.cores[tower].weights, theirs.cores[0].weights)
    assert float(setup.learner.reward_normaliser.moments.count) == pytest.approx(parent.progress.frames)
    # The policy's head has the shape of IMPALA's, but is not taken without the others.
    assert not np.array_equal(setup.network.weights[-4], parent.network.weights[-4])
    assert "leaves the heads, since the networks differ" in setup.inherited


def test_the_torsos_settings_follow_the_parent_unless_they_are_given(tmp_path, parent):
    values = {name: value for name, value in SMALL.items() if name not in ("mlp_sizes", "core_size")}
    checkpoint = max(parent.folder.glob("checkpoints/*"))
    policy = importlib.import_module("rnd_tf").train(
        PARENT["env"], run_dir=tmp_path, init_from=checkpoint, **values | SMALL_RND | FROZEN
    )
    assert same_weights(policy.network.body.torsos[0].weights, parent.network.body.torsos[0].weights)
    stored = read_record(tmp_path).values
    assert (stored["mlp_sizes"], stored["init_from"]) == ([16], str(checkpoint))


def test_a_run_of_the_first_release_can_be_started_from(tmp_path):
    folder = Path(__file__).parents[2] / "data" / "format_1" / "impala"
    env, values = read_record(folder).values["env"], {"normalise_rewards": False, "batch_size": 4} | FROZEN
    policy, stored = (
        impala_tf.train(env, run_dir=tmp_path, init_from=folder, **values),
        impala_tf.load(folder),
    )
    assert same_weights(policy.network.trainable_variables, stored.network.trainable_variables)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mlp_activation": "relu"}, "torsos differ. Pass --mlp_activation=tanh"),
        ({"normalise_observations": "off"}, "Pass --normalise_observations=random_play"),
        ({"env": task("Counting")}, r"observes .*\[4\].*\[3\]"),
        ({"init_from": "nowhere"}, "is no run"),
    ],
)
def test_what_does_not_fit_is_refused_before_anything_is_written(tmp_path, parent, values, message):
    with pytest.raises(InputError, match=message):
        child(tmp_path / "run", parent, **values)
    assert not list(tmp_path.iterdir())
