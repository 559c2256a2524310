"""Curiosity as a forward model's error: Burda et al. (2018, "Large-scale study"), section 2."""

import math

import tensorflow as tf

from rl_core.bonuses import encoders
from rl_core.bonuses.batches import Pairs
from rl_core.bonuses.networks import ForwardModel, feature_network
from rl_core.bonuses.transitions import Loss, TransitionBonus
from rl_core.bonuses.unet import UNet
from rl_core.bonuses.vae import Vae

EMBEDDING_SIZE = 64


def forward_errors(predictions: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Returns the mean over features of (f(φ(x_t), a_t) − φ(x_{t+1}))²."""
    return tf.reduce_mean(tf.square(predictions - targets), -1)


class Dynamics(TransitionBonus):
    """Pays a forward model's error in the features that `--dynamics_features` names.

    The error never trains the features. Those of a VAE and of an inverse model have losses of their own.
    """

    reads_stack = True

    def _build(self) -> None:
        spec, settings = self._spec, self._settings
        self._kind, size = settings.dynamics_features, settings.embedding_size or EMBEDDING_SIZE
        self.encoder = encoder = encoders.standardised(spec, self._halves)
        learnt: list[object] = []
        if self._kind == "pixels":
            size = math.prod(encoder.encoded_shape)
            self.features = lambda inputs: tf.reshape(inputs, (-1, size))
        elif self._kind == "vae":
            self.vae = Vae(spec, encoder, settings, size)
            self.features, learnt = self.vae.means, [self.vae]
        else:
            self.features = feature_network(spec, encoder, settings, size)
        if self._kind == "inverse":
            self.inverse = self._inverse_model(size, settings.dynamics_width)
            learnt = [self.features, self.inverse]
        if self._kind == "pixels" and spec.is_image and not spec.leaves:
            self.forward = UNet(encoder.encoded_shape, self._action_size, settings)
        else:
            self.forward = ForwardModel(size, self._action_size, settings)
        self.optimizer = self._optimizer([self.forward, *learnt])

    def _bonuses(self, pairs: Pairs) -> tf.Tensor:
        before, after = self._ends(pairs)
        return forward_errors(self.forward(before, pairs.actions), after)

    def _loss(self, pairs: Pairs) -> Loss:
        before, after = self._ends(pairs)
        errors = forward_errors(
            self.forward(tf.stop_gradient(before), pairs.actions), tf.stop_gradient(after)
        )
        terms = {"forward_loss": tf.reduce_mean(errors)}
        if self._kind == "inverse":
            terms["inverse_loss"] = self._inverse_loss(self.inverse, before, after, pairs)
        if self._kind == "vae":
            assert self.encoder is not None
            terms["vae_loss"] = self.vae.training_loss(self.encoder(pairs.states))
        return tf.add_n(list(terms.values())), terms
