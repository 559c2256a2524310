"""Trains ACER with a Keras torso of your own, and evaluates it."""

import keras

import acer_tf
import rl_core


def make_torso():
    """The learner and each actor need a copy. The algorithm adds its own heads."""
    return keras.Sequential(
        [keras.layers.Dense(64), keras.layers.LayerNormalization(), keras.layers.Dense(64, "tanh")]
    )


policy = acer_tf.train("CartPole-v1", make_torso, total_frames=30_000)
result = rl_core.evaluate(policy, episodes=10, greedy=True)
print(f"Mean return: {result['mean_return']:.1f}")
