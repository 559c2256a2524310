"""Trains ACER with a Keras torso of your own, and evaluates it."""

import tensorflow as tf

import acer_tf
import rl_core


def make_torso():
    """The learner and each actor need a copy. The algorithm adds its own heads."""
    return tf.keras.Sequential(
        [tf.keras.layers.Dense(64), tf.keras.layers.LayerNormalization(), tf.keras.layers.Dense(64, "tanh")]
    )


policy = acer_tf.train("CartPole-v1", make_torso, total_frames=30_000)
result = rl_core.evaluate(policy, episodes=10, greedy=True)
print(f"Mean return: {result['mean_return']:.1f}")
