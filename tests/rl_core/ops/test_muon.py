import numpy as np
import pytest
import tensorflow as tf

from rl_core.ops.muon import orthogonalised
from rl_core.ops.optimizer import Optimizer
from rl_core.settings.training import OptimizerSettings


def by_singular_values(matrix):
    """The same five rounds, on each singular value alone."""
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return left * values @ right


def weight_after(gradients, optimizer="muon", **values):
    weight = tf.Variable(tf.zeros(gradients[0].shape))
    settings = OptimizerSettings(optimizer=optimizer, learning_rate=0.3, max_gradient_norm=0, **values)
    step = tf.function(Optimizer([weight], settings).step)
    for gradient in gradients:
        step([tf.constant(gradient, tf.float32)], tf.constant(0.5))
    return weight.numpy()


def draws(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("wide", [False, True])
def test_singular_values_a_hundred_times_apart_all_come_near_1(wide):
    left, _, right = np.linalg.svd(draws(40, 16), full_matrices=False)
    matrix = left * np.geomspace(0.07, 7, 16) @ right
    result = orthogonalised(tf.constant(matrix.T if wide else matrix, tf.float32)).numpy()
    in_their_basis = left.T @ (result.T if wide else result) @ right.T
    assert ((np.diag(in_their_basis) > 0.68) & (np.diag(in_their_basis) < 1.21)).all()
    np.testing.assert_allclose(in_their_basis, np.diag(np.diag(in_their_basis)), atol=1e-3)


@pytest.mark.parametrize("rank", [1, 3])
def test_rounding_does_not_blow_up_a_matrix_of_low_rank(rank):
    matrix = draws(1152, rank) @ draws(rank, 256)
    result = orthogonalised(tf.constant(matrix, tf.float32))
    np.testing.assert_allclose(result, by_singular_values(matrix), atol=1e-4)


@pytest.mark.parametrize("shape, longer_side", [((3, 3, 4, 16), 36), ((16, 25), 25)])
def test_a_kernel_steps_along_its_orthogonalised_nesterov_momentum(shape, longer_side):
    first, second = gradients = draws(2, *shape)
    lookaheads = [first + 0.9 * first, second + 0.9 * (0.9 * first + second)]
    directions = [by_singular_values(x.reshape(-1, shape[-1])).reshape(shape) for x in lookaheads]
    expected = -0.15 * 0.2 * longer_side**0.5 * ((1 - 0.15 * 2) * directions[0] + directions[1])
    np.testing.assert_allclose(weight_after(gradients, muon_weight_decay=2), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(32,), (32, 15), (15, 32)])
def test_biases_and_narrow_kernels_take_adams_steps(shape):
    gradients = draws(3, *shape)
    np.testing.assert_array_equal(
        weight_after(gradients, muon_weight_decay=2), weight_after(gradients, "adam")
    )


def test_a_gradient_of_zero_or_one_that_is_not_finite_changes_nothing():
    first, second = gradients = draws(2, 16, 16)
    after = weight_after([0 * first, np.nan * first, first, np.inf * first, second], muon_weight_decay=2)
    np.testing.assert_array_equal(after, weight_after(gradients, muon_weight_decay=2))
