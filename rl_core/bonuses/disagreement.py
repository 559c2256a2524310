"""Exploration by disagreement: Pathak et al. (2019), equation 1."""

import tensorflow as tf

from rl_core.bonuses import encoders
from rl_core.bonuses.batches import Pairs
from rl_core.bonuses.built_in import new_seed
from rl_core.bonuses.dynamics import EMBEDDING_SIZE, forward_errors
from rl_core.bonuses.networks import ForwardModel, feature_network
from rl_core.bonuses.transitions import Loss, TransitionBonus
from rl_core.ops.distributions import SeedStream

_MODELS, _KEPT_SHARE = 5, 0.8


def disagreement(predictions: tf.Tensor) -> tf.Tensor:
    """Returns the variance over the models of predictions [models, N, features], averaged over features."""
    return tf.reduce_mean(tf.math.reduce_variance(predictions, 0), -1)


class Disagreement(TransitionBonus):
    """Pays the variance of five forward models' predictions, in fixed random features.

    It never looks at what followed. On noise all five learn the mean, so the bonus fades.
    """

    reads_stack = True

    def _build(self) -> None:
        size = self._settings.embedding_size or EMBEDDING_SIZE
        self.encoder = encoders.standardised(self._spec, self._halves)
        self.features = feature_network(self._spec, self.encoder, self._settings, size)
        self.models = [ForwardModel(size, self._action_size, self._settings) for _ in range(_MODELS)]
        self.optimizer = self._optimizer(self.models)
        self.seeds = SeedStream(new_seed())

    def _bonuses(self, pairs: Pairs) -> tf.Tensor:
        return disagreement(self._predictions(self._ends(pairs)[0], pairs))

    def _loss(self, pairs: Pairs) -> Loss:
        before, after = map(tf.stop_gradient, self._ends(pairs))
        errors = forward_errors(self._predictions(before, pairs), after)
        is_kept = tf.random.stateless_uniform(tf.shape(errors), self.seeds.next()) < _KEPT_SHARE
        return _MODELS * tf.reduce_mean(tf.where(is_kept, errors, 0.0)), {
            "forward_loss": tf.reduce_mean(errors)
        }

    def _predictions(self, features: tf.Tensor, pairs: Pairs) -> tf.Tensor:
        return tf.stack([model(features, pairs.actions) for model in self.models])
