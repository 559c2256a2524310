"""What a torso gets of each kind of observation, and what start-up says about it."""

import numpy as np
import pytest
import tensorflow as tf

from rl_core.environments.factory import make_environments
from rl_core.errors import InputError
from rl_core.networks import packing
from rl_core.training.choices import describe_choices
from tests.harness import small_network, user_task


def board(shape=(7, 7, 3), dtype="uint8", level=8, **values):
    kwargs = {"shape": shape, "dtype": dtype, "level": level}
    settings, network = small_network(env=user_task("Board"), env_kwargs=kwargs, **values)
    observation = make_environments(settings.environment, 1, seed=0).current.observation
    said = "\n".join(describe_choices(network, settings))
    return observation[0], network.body.encoder(observation).numpy()[0], said


def test_a_nest_is_encoded_leaf_by_leaf_and_its_text_is_left_out():
    settings, network = small_network(env=user_task("Nested"))
    spec = network.spec.observation
    observations = make_environments(settings.environment, 1, seed=0).current.observation  # It shows 3.
    state, low_bit, lights, phase = [7.5, -1.25], [1, 0, 0, 0, 1], [1, 0, 1], [1] + [0] * 8
    assert network.body.encoder(observations).numpy().tolist() == [state + low_bit + lights + phase]
    leaves = packing.unpack(spec, tf.constant(observations[None]))
    tf.nest.map_structure(np.testing.assert_array_equal, leaves, spec.unpack(observations[None]))
    np.testing.assert_array_equal(packing.pack(spec, leaves), observations[None])
    assert list(describe_choices(network, settings)) == [
        "Observation['state']: (2,) float32, not scaled, into mlp",
        "Observation['Deep'][1]['low bit']: one-hot of 3 + 2, into mlp",
        "Observation['lights']: (1, 3) int8, not scaled, into mlp",
        "Observation['phase']: one-hot of 9, into mlp",
        "Observation['mission']: left out, since a Text cannot be encoded",
        "Observation['Deep'][0]: left out, since a Text cannot be encoded",
        "Action: a softmax over 4",
        "Rewards: clipped to ±1",
    ]


@pytest.mark.parametrize(
    ("dtype", "level", "values", "peak", "words"),
    [
        ("uint8", 8, {}, 8, "not scaled"),
        ("uint8", 204, {}, 0.8, "scaled by 1/255"),
        ("float32", 204, {}, 0.8, "scaled by 1/255"),
        ("float32", 0.5, {}, 0.5, "not scaled"),
        ("float32", 768, {}, 0.75, "scaled by 1/1024"),
        ("uint8", 8, {"observation_scale": [10]}, 0.8, "scaled by 1/10"),
    ],
)
def test_the_scale_comes_from_real_observations(dtype, level, values, peak, words):
    _, encoded, said = board(dtype=dtype, level=level, **values)
    assert encoded.max() == pytest.approx(peak) and words in said


@pytest.mark.parametrize(("scale", "divisor"), [(None, 255), ([1], 1), ([10], 10)])
def test_the_scale_of_atari_frames_can_be_set(scale, divisor):
    settings, network = small_network(env="pong", network="shallow", observation_scale=scale)
    steps = make_environments(settings.environment, 1, seed=0).current
    rows = tf.nest.map_structure(lambda value: tf.constant(value[None]), steps)
    features, _ = network.body(rows, tf.zeros((1, 0)))
    expected = network.body.torsos[0](steps.observation.transpose(0, 2, 3, 1).astype("float32") / divisor)
    np.testing.assert_allclose(features.policy[0], expected, atol=1e-4 * np.max(expected))


def test_atari_frames_take_no_other_layout():
    with pytest.raises(InputError, match="--observation_layout=plain does not suit Atari"):
        small_network(env="pong", observation_layout="plain")


@pytest.mark.parametrize(
    ("shape", "layout", "axes", "encoded_shape", "words"),
    [
        ((7, 7, 20), None, (0, 1, 2), (7, 7, 20), "channels last (a guess"),
        ((20, 7, 7), None, (1, 2, 0), (7, 7, 20), "channels first (a guess"),
        ((7, 7, 20), "channels_first", (1, 2, 0), (7, 20, 7), "channels first,"),
        ((7, 7, 20), "version_1", (1, 2, 0), (7, 20, 7), "channels first,"),
        ((2, 36, 40, 3), None, (1, 2, 0, 3), (36, 40, 6), "into nature"),
        ((2, 3, 36, 40), "frames", (2, 3, 0, 1), (36, 40, 6), "a stack of frames with channels first"),
        ((3, 36, 40), "plain", (0, 1, 2), (3, 36, 40), "into mlp"),
    ],
)
def test_channels_come_last(shape, layout, axes, encoded_shape, words):
    observation, encoded, said = board(shape, observation_layout=layout)
    np.testing.assert_array_equal(encoded, observation.transpose(axes).reshape(encoded_shape))
    assert words in said
