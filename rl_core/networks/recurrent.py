"""The recurrent core of the IMPALA paper's Figure 3."""

from collections.abc import Callable

import keras
import tensorflow as tf

from rl_core.environments.specs import ActionSpec
from rl_core.networks.actions import embed
from rl_core.ops.scan import scan
from rl_core.stack import Layer
from rl_core.trajectory import FIRST, Step


def recur(
    advance: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], inputs: tf.Tensor, steps: Step, state: tf.Tensor
) -> tf.Tensor:
    """Returns the state after each row, as `advance(row, state before)`. A FIRST row starts from zeros."""
    continuing = _continuing(steps)
    if inputs.shape[0] == 1:  # Acting, which would pay for a loop at every step.
        return advance(inputs[0], continuing[0] * state)[None]
    return scan(lambda before, row, kept: advance(row, kept * before), state, (inputs, continuing))


def _continuing(steps: Step) -> tf.Tensor:
    return tf.cast(tf.not_equal(steps.step_type, FIRST), tf.float32)[..., None]


class LstmCore(Layer):
    """An LSTM over the torso's features, the previous action and the clipped previous reward.

    Nothing crosses from one episode to the next: on a FIRST row the state, action and reward are zero.
    """

    def __init__(self, size: int, actions: ActionSpec) -> None:
        super().__init__()
        self._actions = actions
        self.cell = keras.layers.LSTMCell(size)
        self.state_size = 2 * size

    def call(self, features: tf.Tensor, steps: Step, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps features [T, B, F] and the state before them [B, 2·size] to outputs and the state after."""
        continuing = _continuing(steps)
        action = embed(self._actions, steps.prev_action)
        reward = tf.clip_by_value(steps.reward, -1.0, 1.0)[..., None]
        inputs = tf.concat([features, continuing * reward, continuing * action], axis=-1)
        states = recur(
            lambda row, before: tf.concat(self.cell(row, tf.split(before, 2, axis=-1))[1], axis=-1),
            inputs,
            steps,
            state,
        )
        return states[..., : self.cell.units], states[-1]
