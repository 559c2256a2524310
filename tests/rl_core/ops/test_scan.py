import numpy as np
import pytest
import tensorflow as tf

from rl_core.ops.scan import scan


@pytest.mark.parametrize("length", [3, None])
@pytest.mark.parametrize(
    ("reverse", "states", "slopes"), [(False, [21, 44, 91], [7, 3, 1]), (True, [97, 48, 23], [1, 3, 7])]
)
def test_states_and_gradients_by_hand(length, reverse, states, slopes):
    @tf.function(input_signature=[tf.TensorSpec([length])])
    def doubling(rows):
        with tf.GradientTape() as tape:
            tape.watch(rows)
            result = scan(lambda state, row: 2 * state + row, tf.constant(10.0), [rows], reverse)
        return result, tape.gradient(result, rows)

    np.testing.assert_array_equal(doubling([1.0, 2.0, 3.0]), [states, slopes])
