"""The recurrent core of the IMPALA paper's Figure 3."""

from collections.abc import Callable

import tensorflow as tf

from rl_core.environments.specs import ActionSpec, DiscreteActions
from rl_core.networks.actions import from_environment, to_environment
from rl_core.trajectory import FIRST, Step


def recur(
    advance: Callable[[tf.Tensor, tf.Tensor], tf.Tensor], inputs: tf.Tensor, steps: Step, state: tf.Tensor
) -> tf.Tensor:
    """Returns the state after each row, as `advance(row, state before)`. A FIRST row starts from zeros."""
    continuing = _continuing(steps)
    if inputs.shape[0] == 1:  # Acting, which would pay for a loop at every step.
        return advance(inputs[0], continuing[0] * state)[None]
    return tf.scan(
        lambda before, row: advance(row[0], row[1] * before), (inputs, continuing), initializer=state
    )


def _continuing(steps: Step) -> tf.Tensor:
    return tf.cast(tf.not_equal(steps.step_type, FIRST), tf.float32)[..., None]


class LstmCore(tf.keras.layers.Layer):
    """An LSTM over the torso's features, the previous action and the clipped previous reward.

    Nothing crosses from one episode to the next: on a FIRST row the state, action and reward are zero.
    """

    def __init__(self, size: int, actions: ActionSpec) -> None:
        super().__init__()
        self._actions = actions
        self.cell = tf.keras.layers.LSTMCell(size)
        self.state_size = 2 * size

    def call(self, features: tf.Tensor, steps: Step, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps features [T, B, F] and the state before them [B, 2·size] to outputs and the state after."""
        continuing = _continuing(steps)
        if isinstance(self._actions, DiscreteActions):
            action = tf.one_hot(steps.prev_action, self._actions.count)
        else:
            # The action as the environment got it, which is all that an exported policy is told.
            applied = to_environment(self._actions, tf.reshape(steps.prev_action, (-1, self._actions.size)))
            action = tf.reshape(from_environment(self._actions, applied), tf.shape(steps.prev_action))
            action = tf.clip_by_value(action, -1.0, 1.0)
        reward = tf.clip_by_value(steps.reward, -1.0, 1.0)[..., None]
        inputs = tf.concat([features, continuing * reward, continuing * action], axis=-1)
        states = recur(
            lambda row, before: tf.concat(self.cell(row, tf.split(before, 2, axis=-1))[1], axis=-1),
            inputs,
            steps,
            state,
        )
        return states[..., : self.cell.units], states[-1]
