"""The bonus of Never Give Up: Badia et al. (2020), equations 1 to 3, algorithm 1 and table 6."""

import functools

import numpy as np
import tensorflow as tf

from rl_core.bonuses import encoders
from rl_core.bonuses.base import Batch
from rl_core.bonuses.batches import Pairs, at_both_ends
from rl_core.bonuses.distillation import WithPredictor
from rl_core.bonuses.episodes import EpisodicMemories
from rl_core.bonuses.networks import feature_network
from rl_core.bonuses.transitions import Loss, TransitionBonus
from rl_core.networks.encoder import RunningMoments

_NEIGHBOURS, _CLUSTER_DISTANCE, _KERNEL_EPSILON = 10, 0.008, 1e-4
_LEAST_SIMILARITY, _MOST_SIMILARITY = 1e-3, 8
_MOST_MULTIPLIER, _LEAST_SPREAD = 5, 1e-8
_EMBEDDING_SIZE, _HIDDEN, _RATE, _ADAM_EPSILON, _WEIGHT_COST = 32, 128, 5e-4, 1e-4, 1e-5
_BATCHES_PER_REFRESH = 10


def episodic_rewards(distances: np.ndarray, mean_distances: np.ndarray) -> np.ndarray:
    """Returns 1/(√ΣK + 0.001), given the squared distances [N, k] of each state's neighbours, and d̄ [N]."""
    relative = distances / np.maximum(mean_distances, _LEAST_SPREAD)[:, None]
    kernel = _KERNEL_EPSILON / (np.maximum(relative - _CLUSTER_DISTANCE, 0) + _KERNEL_EPSILON)
    similarity = np.sqrt(kernel.sum(1)) + _LEAST_SIMILARITY
    return np.where(similarity > _MOST_SIMILARITY, 0, 1 / similarity)


def lifelong_multipliers(errors: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    """Returns clip(1 + (δ − μ)/σ, 1, 5)."""
    return np.clip(1 + (errors - mean) / max(deviation, _LEAST_SPREAD), 1, _MOST_MULTIPLIER)


class Neighbours:
    """Scores an embedding by its distance from the nearest of the episode's latest `capacity`.

    It pays 0 until it holds k of them, where the formula would pay up to 1,000. `totals` has the sum and the
    count behind d̄, which all episodes share.
    """

    def __init__(self, totals: np.ndarray, capacity: int, k: int = _NEIGHBOURS) -> None:
        self._totals, self._capacity, self._k = totals, capacity, k
        self._stored: np.ndarray | None = None

    def visit(self, states: np.ndarray) -> np.ndarray:
        known = states if self._stored is None else np.concatenate([self._stored, states])
        self._stored = known[-self._capacity :]
        places = np.arange(len(known) - len(states), len(known))
        rewards, is_paid = np.zeros(len(states)), places >= self._k
        if is_paid.any():
            nearest = self._nearest(known.astype(np.float64), places[is_paid])
            sums = self._totals[0] + nearest.mean(1).cumsum()
            counts = self._totals[1] + 1 + np.arange(len(nearest))
            self._totals[:] = sums[-1], counts[-1]
            rewards[is_paid] = episodic_rewards(nearest, sums / counts)
        return rewards

    def _nearest(self, known: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Returns the k least squared distances from each embedding at `places` to those stored before it."""
        norms = np.einsum("ij,ij->i", known, known)
        distances = np.maximum(norms[places, None] + norms - 2 * known[places] @ known.T, 0)
        ages = places[:, None] - np.arange(len(known))
        distances[(ages < 1) | (ages > self._capacity)] = np.inf
        return np.partition(distances, self._k - 1, axis=1)[:, : self._k]


class Ngu(TransitionBonus, WithPredictor):
    """Pays for distance from the episode's earlier embeddings, times up to 5 where RND finds the state new.

    An inverse model trains the embedding. A copy that changes only every tenth batch fills the memory, so
    that what is stored does not go stale at once.
    """

    is_episodic = halves_images = True

    def _build(self) -> None:
        super()._build()
        size = self._settings.embedding_size or _EMBEDDING_SIZE
        self.encoder = encoders.scaled(self._spec, self._halves)
        self.trained, self.held = (
            feature_network(self._spec, self.encoder, self._settings, size, "relu") for _ in range(2)
        )
        self.features = self.trained.__call__
        self.inverse = self._inverse_model(size, _HIDDEN)
        self.optimizer = self._optimizer([self.trained, self.inverse], self._adam(_RATE, _ADAM_EPSILON))
        self.error_moments = RunningMoments(())
        self.batches = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.distance_totals = tf.Variable(np.zeros(2), trainable=False)
        self._totals = np.zeros(2)
        make = functools.partial(Neighbours, self._totals, self._settings.episode_memory)
        self._memories = EpisodicMemories(make)
        self._compiled_embed = self._compiled(lambda states: self._embed(states, self.held))
        self._compiled_track = tf.function(
            self.error_moments.update, [tf.TensorSpec([None])], autograph=False
        )

    def _rewards(self, batch: Batch) -> np.ndarray:
        if self.batches.assign_add(1).numpy() % _BATCHES_PER_REFRESH == 1:
            self.held.set_weights(self.trained.get_weights())
        self._totals[:] = self.distance_totals.numpy()
        episodic = self._memories.visit(batch, *at_both_ends(self._compiled_embed, batch))
        self.distance_totals.assign(self._totals.copy())

        errors, moments = self.rnd.errors(batch.next_observations), self.error_moments
        self.rnd.observe(batch.next_observations)
        self._compiled_track(errors.ravel())
        return episodic * lifelong_multipliers(errors, moments.mean.numpy(), moments.variance.numpy() ** 0.5)

    def _loss(self, pairs: Pairs) -> Loss:
        loss = self._inverse_loss(self.inverse, *self._ends(pairs), pairs)
        weights = [*self.trained.trainable_variables, *self.inverse.trainable_variables]
        squares = tf.add_n([tf.reduce_sum(tf.square(weight)) for weight in weights])
        return loss + _WEIGHT_COST * squares, {"inverse_loss": loss}
