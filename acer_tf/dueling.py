"""The stochastic dueling network's estimate: equation 13 of the ACER paper."""

import tensorflow as tf


def stochastic_dueling(values: tf.Tensor, advantages: tf.Tensor, sampled_advantages: tf.Tensor) -> tf.Tensor:
    """Returns the stochastic dueling estimate of Q.

    Q̃(x, a) = V(x) + A(x, a) − (1/n)·Σ_i A(x, u_i), with u_i ~ π(·|x) along the first axis.
    """
    return values + advantages - tf.reduce_mean(sampled_advantages, axis=0)
