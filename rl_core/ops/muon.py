"""Muon (Jordan et al., 2024): Nesterov momentum, made orthogonal, so that every direction learns alike."""

import functools
import math

import tensorflow as tf

# Jordan's quintic. Five rounds take a singular value from above 0.003 to between 0.68 and 1.21.
_A, _B, _C, _ROUNDS = 3.4445, -4.775, 2.0315, 5
# The root mean square of a typical step of Adam, so that one rate suits both (Liu et al., 2025).
_STEP_SIZE = 0.2
# Output layers are narrower than this as a rule, and do better with Adam.
_LEAST_SIDE = 16


def suits_muon(shape: tf.TensorShape) -> bool:
    """Returns whether a weight is a kernel with enough inputs and outputs."""
    return shape.rank >= 2 and min(math.prod(shape[:-1]), shape[-1]) >= _LEAST_SIDE


def orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """Returns about U·Vᵀ for the matrix U·S·Vᵀ, by Newton–Schulz iteration. Zeros stay zeros."""
    if matrix.shape[0] < matrix.shape[1]:
        return tf.transpose(orthogonalised(tf.transpose(matrix)))
    matrix = tf.math.divide_no_nan(matrix, tf.norm(matrix))
    # Each round is X ← X·P, for a polynomial P of XᵀX. The small squares are multiplied up first, so that
    # the tall matrix takes part in two products and not in ten.
    gram = tf.matmul(matrix, matrix, transpose_a=True)
    factors: list[tf.Tensor] = []
    for _ in range(_ROUNDS):
        if factors:
            gram = factors[-1] @ gram @ factors[-1]
        factors.append(_A * tf.eye(gram.shape[0]) + _B * gram + _C * (gram @ gram))
    return matrix @ functools.reduce(tf.matmul, factors)


def apply_muon(
    weight: tf.Variable,
    momentum: tf.Variable,
    gradient: tf.Tensor,
    rate: tf.Tensor,
    beta: tf.Tensor,
    weight_decay: float,
) -> None:
    """Steps a kernel, which is read as a matrix with a column for each output."""
    velocity = beta * momentum + gradient
    direction = orthogonalised(tf.reshape(gradient + beta * velocity, (-1, weight.shape[-1])))
    step = tf.reshape(_STEP_SIZE * math.sqrt(max(direction.shape)) * direction, weight.shape)
    # By their handles, so that each replica changes its own copy.
    tf.raw_ops.AssignVariableOp(resource=momentum.handle, value=velocity)
    tf.raw_ops.AssignSubVariableOp(resource=weight.handle, value=rate * (step + weight_decay * weight))
