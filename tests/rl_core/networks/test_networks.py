import numpy as np
import pytest
import tensorflow as tf

from rl_core.environments.specs import ObservationSpec
from rl_core.errors import InputError
from rl_core.networks import torsos
from rl_core.networks.encoder import PIXEL_RULE, VECTOR_RULE, ObservationEncoder
from rl_core.trajectory import FIRST, MID, Step
from tests.harness import make_actor, small_network, task


def test_the_deep_torso_is_figure_3():
    torso = torsos.deep("truncated_normal")
    images = tf.random.stateless_normal((2, 21, 21, 4), seed=[0, 1])
    output, weights = torso(images), iter(torso.get_weights())

    def convolve(x):
        return tf.nn.conv2d(x, next(weights), 1, "SAME") + next(weights)

    x = images
    for _ in range(3):
        x = tf.nn.max_pool2d(convolve(x), 3, 2, "SAME")
        for _ in range(2):
            x += convolve(tf.nn.relu(convolve(tf.nn.relu(x))))
    expected = tf.nn.relu(tf.reshape(tf.nn.relu(x), (2, -1)) @ next(weights) + next(weights))
    np.testing.assert_allclose(output, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(4, 26, 24), (4, 27, 25), (4, 25, 27), (25, 26, 3), (24, 28)], ids=str)
def test_the_tiny_network_halves_images_and_weights_what_moves(shape):
    images = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
    encoder = ObservationEncoder(ObservationSpec(shape, images.dtype, is_pixels=True), None, halves=True)
    x = np.moveaxis(images, 1, -1) if shape[0] == 4 else images.reshape(2, *shape[:2], -1)
    x = x[:, : x.shape[1] // 2 * 2, : x.shape[2] // 2 * 2] / 255
    x = ((x[:, ::2, ::2] + x[:, ::2, 1::2] + x[:, 1::2, ::2] + x[:, 1::2, 1::2]) / 4).astype(np.float32)
    # With no fixed batch size, as in an export, it takes another route.
    any_batch = tf.function(encoder, input_signature=[tf.TensorSpec((None, *shape), tf.uint8)])
    for route in (encoder, any_batch):
        np.testing.assert_allclose(route(images), x, atol=1e-6)

    torso = torsos.tiny("orthogonal")
    output, weights = torso(x), iter(torso.get_weights())
    still = x.mean(axis=-1, keepdims=True)
    x = 4 * (x - still) + still / 2
    for stride in (3, 2):
        x = tf.nn.relu(tf.nn.conv2d(x, next(weights), stride, "VALID") + next(weights))
    expected = tf.nn.relu(tf.reshape(x, (2, -1)) @ next(weights) + next(weights))
    np.testing.assert_allclose(output, expected, atol=1e-4)


def test_the_pooled_network_joins_maxima_over_the_image_to_a_map_of_places():
    x = np.random.default_rng(0).random((2, 42, 30, 4), np.float32)
    torso = torsos.PooledTorso("orthogonal")
    output, weights = torso(x), iter(torso.get_weights())

    def convolve(x, stride=1, padding="SAME"):
        return tf.nn.relu(tf.nn.conv2d(x, next(weights), stride, padding) + next(weights))

    still = x.mean(axis=-1, keepdims=True)
    maps = convolve(
        tf.nn.max_pool2d(convolve(convolve(4 * (x - still) + still / 2, 3, "VALID")), 3, 2, "VALID")
    )
    joined = np.hstack([np.max(convolve(maps), axis=(1, 2)), np.reshape(convolve(maps), (2, 6 * 4 * 8))])
    np.testing.assert_allclose(output, tf.nn.relu(joined @ next(weights) + next(weights)), atol=1e-4)


def test_initial_weights():
    def dense_kernel(scheme):
        return (
            small_network(env="pong", network="shallow", initializer=scheme)[1]
            .body.torsos[0]
            .get_weights()[-2]
        )

    kernel = dense_kernel("truncated_normal")
    assert np.abs(kernel).max() == pytest.approx(2 / np.sqrt(len(kernel)), rel=1e-3)
    kernel = dense_kernel("orthogonal")
    np.testing.assert_allclose(kernel.T @ kernel, 2 * np.eye(256), atol=1e-4)


def test_pixels_are_divided_by_255_and_put_channels_last():
    stacks = np.random.default_rng(0).integers(256, size=(2, 4, 6, 5), dtype=np.uint8)
    encoder = ObservationEncoder(ObservationSpec((4, 6, 5), stacks.dtype, is_pixels=True), rule=None)
    np.testing.assert_allclose(encoder(stacks), stacks.transpose(0, 2, 3, 1) / 255, rtol=1e-6)


@pytest.mark.parametrize(("is_pixels", "floor"), [(True, 20), (False, 0.01)])
def test_statistics_over_uneven_batches_equal_those_of_all_the_data(is_pixels, floor):
    data = np.random.default_rng(0).normal([100, 5, 9], [40, 3, 0.001], size=(30, 2, 3)).astype(np.float32)
    encoder = ObservationEncoder(
        ObservationSpec((3,), data.dtype, is_pixels=is_pixels), PIXEL_RULE if is_pixels else VECTOR_RULE
    )
    for part in np.split(data, [1, 12]):
        encoder.update_statistics(part)
    flat = data.reshape(-1, 3).astype(np.float64)
    np.testing.assert_allclose(
        encoder(data[0]), (data[0] - flat.mean(0)) / np.maximum(flat.std(0), floor), atol=1e-3
    )


@pytest.mark.parametrize("changed", ["prev_action", "reward", "state"])
@pytest.mark.parametrize("step_type", [FIRST, MID])
def test_the_core_sees_the_past_within_an_episode_only(changed, step_type):
    _, network = small_network(env=task("Vector"), recurrent=True)
    step = Step(
        np.int32([step_type]), np.ones((1, 4), np.float32), np.int32([0]), np.float32([0]), np.float32([1])
    )
    state = network.initial_state(1)
    before = network.one_step(step, state).value
    if changed == "state":
        state += 1
    else:
        step = step._replace(**{changed: getattr(step, changed) + 1})
    assert np.array_equal(network.one_step(step, state).value, before) == (step_type == FIRST)


def test_a_users_torso():
    _, network = small_network(env=task("Vector"), network="tests.tasks:small_torso")
    assert network.body.torsos[0].get_weights()[0].shape == (4, 5)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"env": "CartPole-v1", "network": "deep"}, "needs images"),
        ({"env": "CartPole-v1", "network": "tiny"}, "at least 24×24, but the observations have shape .4,."),
        ({"env": "CartPole-v1", "network": "pooled"}, "--network=pooled needs images of at least 24×24"),
        ({"env": task("Unbounded"), "network": "nature"}, "at least 36×36"),
        ({"env": "CartPole-v1", "network": "tests.tasks:missing"}, "has no such function"),
    ],
)
def test_a_torso_that_does_not_fit_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        small_network(**values)


@pytest.mark.parametrize("shards", [2, 7])
def test_shards_change_neither_outputs_nor_gradients(shards):
    results = []
    for count in (1, shards):  # Seven is more than the batch has rows.
        values = {"envs_per_actor": 1, "separate_critic": True, "recurrent": True, "network": "shallow"}
        settings, network = small_network(env=task("Colour"), shards=count, **values)
        unroll = make_actor(settings, network).unroll(4)
        with tf.GradientTape() as tape:
            output = network(unroll.steps, unroll.initial_state)
        results.append([*output, *tape.gradient(output, network.trainable_variables)])
    for whole, sharded in zip(*results, strict=True):
        np.testing.assert_allclose(sharded, whole, atol=1e-5)
