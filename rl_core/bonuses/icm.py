"""The intrinsic curiosity module: Pathak et al. (2017), equations 5 to 7."""

import keras
import tensorflow as tf

from rl_core.bonuses import encoders
from rl_core.bonuses.batches import Pairs
from rl_core.bonuses.networks import bonus_torso, two_layers
from rl_core.bonuses.transitions import Loss, TransitionBonus

_HIDDEN, _ETA, _FORWARD_SHARE = 256, 0.01, 0.2


def halved_squares(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Returns e = ½‖f(φ(x_t), a_t) − φ(x_{t+1})‖²."""
    return 0.5 * tf.reduce_sum(tf.square(predictions - targets), -1)


def icm_loss(inverse_loss: tf.Tensor, forward_loss: tf.Tensor) -> tf.Tensor:
    return (1 - _FORWARD_SHARE) * inverse_loss + _FORWARD_SHARE * forward_loss


class Icm(TransitionBonus):
    """Pays 0.01·e, in features that an inverse model and the forward model train together.

    Smaller features lower e, so they may collapse. `feature_variance` shows whether they have.
    """

    reads_stack = halves_images = True
    vector_rate = 3e-4

    def _build(self) -> None:
        self.encoder = encoders.scaled(self._spec, self._halves)
        torso = bonus_torso(self._spec, self.encoder, self._settings, "elu", _convolutions)
        self.features = features = keras.Sequential([keras.Input(self.encoder.encoded_shape), torso])
        size = features.output_shape[1]
        self.inverse = self._inverse_model(size, _HIDDEN)
        self.forward = two_layers(size + self._action_size, _HIDDEN, size)
        self.optimizer = self._optimizer([features, self.inverse, self.forward])

    def _bonuses(self, pairs: Pairs) -> tf.Tensor:
        return _ETA * self._errors(*self._ends(pairs), pairs)

    def _loss(self, pairs: Pairs) -> Loss:
        before, after = self._ends(pairs)
        inverse = self._inverse_loss(self.inverse, before, after, pairs)
        forward = tf.reduce_mean(self._errors(before, after, pairs))
        variance = tf.reduce_mean(tf.math.reduce_variance(after, 0))
        metrics = {"inverse_loss": inverse, "forward_loss": forward, "feature_variance": variance}
        return icm_loss(inverse, forward), metrics

    def _errors(self, before: tf.Tensor, after: tf.Tensor, pairs: Pairs) -> tf.Tensor:
        return halved_squares(self.forward(tf.concat([before, pairs.actions], 1)), after)


def _convolutions() -> keras.layers.Layer:
    stack = [keras.layers.Conv2D(32, 3, 2, "same", activation="elu") for _ in range(4)]
    return keras.Sequential([*stack, keras.layers.Flatten()])
