import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

from rl_core.bonuses.rnd import RndBonus
from rl_core.errors import InputError
from rnd_tf.network import Branch
from tests.harness import small_network, task

CONVOLUTIONS = [(8, 8, 4, 32), (4, 4, 32, 64), (3, 3, 64, 64)]


def kernels(network):
    return [tuple(weight.shape) for weight in network.trainable_variables if weight.shape.rank > 1]


def test_the_policy_is_table_5():
    settings, network = small_network("rnd")
    assert (settings.environment.env, settings.model.network) == ("ALE/MontezumaRevenge-v5", "thesis")
    heads = [(448, 448), (448, 448), (448, 18), (448, 1), (448, 1)]
    assert kernels(network) == [*CONVOLUTIONS, (3136, 256), (256, 448), *heads]


@pytest.mark.parametrize(("recurrent", "count"), [(False, 1_223_156), (True, 1_227_444)])
def test_the_originals_parameter_counts(recurrent, count):
    _, network = small_network("rnd", network="original", recurrent=recurrent, core_size=256)
    assert network.count_params() == count


def test_the_target_and_the_predictor_are_tables_6_and_7():
    bonus = RndBonus(spaces.Box(0, 255, (84, 84), np.uint8))
    convolutions = [(8, 8, 1, 32), *CONVOLUTIONS[1:], (3136, 512)]
    assert kernels(bonus.target) == convolutions
    assert kernels(bonus.predictor) == [*convolutions, (512, 512), (512, 512)]
    assert (bonus.target.count_params(), bonus.predictor.count_params()) == (1_677_984, 2_203_296)


def test_the_error_of_a_frame_by_hand():
    bonus = RndBonus(spaces.Box(0, 255, (36, 36), np.uint8))
    generator = np.random.default_rng(0)
    seen = generator.integers(100, 130, (50, 36, 36), np.uint8)
    frames = generator.integers(0, 256, (3, 36, 36), np.uint8)
    bonus.observe(seen)

    def outputs(weights):
        mean = seen.sum(0) / (50 + 1e-4)
        deviation = np.sqrt((np.square(seen, dtype=float).sum(0) + 1e-4) / (50 + 1e-4) - mean**2)
        x = np.clip((frames - mean) / deviation, -5, 5)[..., None].astype(np.float32)
        for kernel, stride in zip(weights[:3], (4, 2, 1), strict=True):
            x = tf.nn.conv2d(x, kernel, stride, "VALID").numpy()
            x = np.maximum(x, 0.2 * x)
        x = x.reshape(3, -1)
        for kernel in weights[3:-1]:
            x = np.maximum(x @ kernel, 0)
        return x @ weights[-1]

    target, predictor = (outputs(network.get_weights()[::2]) for network in (bonus.target, bonus.predictor))
    np.testing.assert_allclose(bonus.errors(frames), np.mean((target - predictor) ** 2, axis=1), rtol=1e-4)


def test_weights_start_orthogonal_with_the_originals_gains():
    _, network = small_network("rnd", env=task("Grey"))
    bonus = RndBonus(spaces.Box(0, 255, (36, 36), np.uint8))
    gains = {
        network: [2**0.5] * 5 + [0.1] * 2 + [0.01] * 3,
        bonus.target: [2**0.5] * 4,
        bonus.predictor: [2**0.5] * 6,
    }
    for model, expected in gains.items():
        weights = model.get_weights()
        for kernel, bias, gain in zip(weights[::2], weights[1::2], expected, strict=True):
            singular_values = np.linalg.svd(kernel.reshape(-1, kernel.shape[-1]), compute_uv=False)
            np.testing.assert_allclose(singular_values, gain, rtol=1e-3)
            assert not bias.any()


def test_a_branch_adds_to_its_input():
    branch, features = Branch(), tf.constant([[1.0, -2.0]])
    branch(features)
    branch.set_weights([np.array([[3, 1], [1, 1]]), np.array([0.5, 0.5])])
    assert branch(features).numpy().tolist() == [[1 + 1.5, -2 + 0]]


def test_a_convolutional_form_refuses_vectors():
    with pytest.raises(InputError, match="--network=thesis needs images"):
        small_network("rnd", env=task("Vector"), network="thesis")
