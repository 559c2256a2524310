import numpy as np
import pytest
import tensorflow as tf

from launchers.algorithms import load_algorithm
from rl_core.training.choices import describe_choices
from tests.harness import first_output, make_actor, same_weights, small_network, user_task


def build(torso, algorithm="impala", **values):
    return small_network(
        algorithm, **{"env": user_task("Signal"), "network": f"tests.user_torsos:{torso}"} | values
    )


def kernel_after_an_update(torso, algorithm, **values):
    settings, network = build(torso, algorithm, **values)
    unroll = make_actor(settings, build("dense", algorithm)[1]).unroll(5)
    learner = load_algorithm(algorithm).make_learner(network, settings)
    learner.update(unroll, 0.0)
    learner.close()
    return network.body.torsos[0].get_weights()[0]


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_regulariser_adds_its_gradient(replicas):
    # With so large an epsilon, RMSProp steps by the gradient, times 1000 / sqrt(1e8).
    plain_descent = {
        "learning_rate": 1000,
        "optimizer_epsilon": 1e8,
        "max_gradient_norm": 0,
        "replicas": replicas,
    }
    before = build("dense")[1].body.torsos[0].get_weights()[0]
    plain, decayed = (
        kernel_after_an_update(name, "impala", **plain_descent) for name in ("dense", "weight_decay")
    )
    np.testing.assert_allclose(decayed - plain, -0.1 * 2 * 0.25 * before, atol=1e-5)


@pytest.mark.parametrize("algorithm", ["impala", "acer", "rnd"])
def test_activity_losses_and_constraints_apply(algorithm):
    values = {"intrinsic_coefficient": 0, "epochs": 1} if algorithm == "rnd" else {}
    plain, costly, bounded = (
        kernel_after_an_update(name, algorithm, shards=2, **values)
        for name in ("dense", "activity_cost", "non_negative")
    )
    assert np.abs(costly).sum() < np.abs(plain).sum() and plain.min() < 0 == bounded.min()


@pytest.mark.parametrize("rows", [1, 8])
def test_an_activity_loss_is_a_mean_over_the_batch(rows):
    body = build("activity_cost")[1].body
    features = body.torsos[0](tf.ones((rows, 4)))
    assert float(body.penalised(0.0)) == pytest.approx(50 * np.sum(np.square(features[0])), rel=1e-5)


def test_start_up_says_what_happens_to_layers_with_a_training_mode():
    settings, network = build("with_training_mode")
    assert "its BatchNormalization, Dropout: dropout" in list(describe_choices(network, settings))[-1]
    assert "Warning" not in "".join(describe_choices(*build("dense")[::-1]))


@pytest.mark.parametrize(
    ("torso", "kernel"), [("lstm", (4, 12)), ("convolution_1d", (3, 4, 2)), ("convolution_2d", (3, 3, 1, 2))]
)
def test_a_table_comes_as_it_is_to_a_torso_for_sequences(torso, kernel):
    _, network = build(torso, env=user_task("Board"), env_kwargs={"shape": [6, 4]})
    assert network.body.torsos[0].get_weights()[0].shape == kernel


@pytest.mark.parametrize(
    ("torso", "env", "inputs", "words"),
    [
        ("OfCamera", "Camera", 5, "within the nest"),
        ("dense", "Nested", 19, "without the nest"),
        ("dense", "MaskInDict", 4, "without"),
    ],
)
def test_a_torso_gets_the_nest_if_it_takes_one(torso, env, inputs, words):
    settings, network = build(torso, env=user_task(env))
    assert network.body.torsos[0].get_weights()[0].shape == (inputs, 6)
    assert words in next(describe_choices(network, settings))


def test_a_layer_that_a_factory_reuses_is_copied():
    (_, learners), (_, actors) = build("on_backbone"), build("on_backbone")
    before = learners.get_weights()
    assert same_weights(before[:2], actors.get_weights()[:2])
    for variable in actors.variables:
        variable.assign(tf.ones_like(variable))
    assert same_weights(before, learners.get_weights())


def test_a_convolution_without_a_bias_takes_atari():
    settings, network = build("without_bias", env="pong")
    assert np.isfinite(first_output(network, settings).value)
