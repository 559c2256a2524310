"""What every return estimator is built from. Tensors are time-major."""

import tensorflow as tf

from rl_core.ops.masking import masked
from rl_core.ops.scan import scan
from rl_core.trajectory import Array


def accumulate_backwards(terms: tf.Tensor, decays: tf.Tensor, valid: Array | None = None) -> tf.Tensor:
    """Computes a discounted sum backwards in time.

    x_t = terms_t + decays_t · x_{t+1} with x_T = 0, and x_t = 0 wherever `valid` is false.

    All are [T, B]. The mask stops a sum from running on into the next episode after a time limit,
    where the discount is not 0.
    """
    rows = masked(terms, valid), masked(decays, valid)
    return scan(lambda later, term, decay: term + decay * later, tf.zeros_like(terms[0]), rows, reverse=True)


def estimator_inputs(values: Array, **per_step: Array) -> list[tf.Tensor]:
    """Returns `values` [T+1, B] and the `per_step` arrays [T, B], as constants of one dtype.

    Other shapes are refused, since [T, B] against [T, B, 1] would broadcast without complaint.
    """
    values = tf.convert_to_tensor(values)
    values = values if values.dtype.is_floating else tf.cast(values, tf.float32)
    expected = values[1:].shape
    tensors = [values]
    for name, array in per_step.items():
        tensor = tf.cast(tf.convert_to_tensor(array, dtype_hint=values.dtype), values.dtype)
        if not tensor.shape.is_compatible_with(expected):
            raise ValueError(
                f"{name} has shape {tensor.shape}, but values of shape {values.shape} call for {expected}: "
                "time comes first, and values has one more row, for the bootstrap."
            )
        tensors.append(tensor)
    return [tf.stop_gradient(tensor) for tensor in tensors]
