"""Pseudo-counts from a density model: Bellemare et al. (2016), equations 2 and 4."""

import numpy as np
import tensorflow as tf

from rl_core.bonuses import encoders
from rl_core.bonuses.base import Batch
from rl_core.bonuses.batches import at_both_ends
from rl_core.bonuses.built_in import BuiltIn
from rl_core.bonuses.count_table import digests
from rl_core.bonuses.episodes import first_visits
from rl_core.ops.replicas import HOST

_SIDE, _PIXEL_LEVELS = 42, 8
_OTHER_LEVELS, _LEVELS_PER_DEVIATION = 32, 2
_LEAST_GAIN, _MOST_GAIN = 1e-12, 50.0


def prediction_gains(counts: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Returns log ρ′ − log ρ for each of `frames` [B, D], given counts [D, levels] of the frames so far.

    ρ = Π (c + a) / (n + 1), with a prior a of 1/levels. It is never formed, since it would underflow.
    """
    size, levels = counts.shape
    gains = np.log1p(1 / (counts + 1 / levels)).ravel()
    own = gains.take(frames + levels * np.arange(size)).sum(axis=1)
    return own - size * np.log1p(1 / (counts[0].sum() + 1))


def pseudo_count_bonus(gains: np.ndarray) -> np.ndarray:
    """Returns (N̂ + 0.01)^−½, where N̂ = 1/(exp(gain) − 1)."""
    return (1 / np.expm1(np.clip(gains, _LEAST_GAIN, _MOST_GAIN)) + 0.01) ** -0.5


class Quantising(BuiltIn):
    """A bonus that keeps a count for each level of each element of an observation.

    A picture has 42×42 elements in 8 shades. With any leaf that is no picture there are 32 levels, each half
    a deviation wide.
    """

    def _build(self) -> None:
        self.encoder = encoders.scaled(self._spec, side=_SIDE)
        self._is_pixel = encoders.pixel_mask(self.encoder)
        self._levels = _PIXEL_LEVELS if np.all(self._is_pixel) else _OTHER_LEVELS
        with tf.device(HOST):
            self.counts = tf.Variable(
                tf.zeros((len(self._is_pixel), self._levels), tf.int64), trainable=False
            )
        self._compiled_quantise = self._compiled(self._quantise)

    def _levels_at_both_ends(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return at_both_ends(self._compiled_quantise, batch)

    def _quantise(self, observations: tf.Tensor) -> tf.Tensor:
        assert self.encoder is not None
        values = tf.reshape(self.encoder(observations), (-1, len(self._is_pixel)))
        # The small term keeps a byte that has been divided by 255 from falling just short of its level.
        scale = tf.where(self._is_pixel, self._levels * 255 / 256, float(_LEVELS_PER_DEVIATION))
        shift = tf.where(self._is_pixel, 1e-4, self._levels / 2)
        return tf.cast(tf.clip_by_value(values * scale + shift, 0, self._levels - 1), tf.uint8)


class PseudoCounts(Quantising):
    """Pays by how much a density model gains from one more sight of an observation.

    The paper's model conditions each pixel on its neighbours. This one takes them as independent.
    """

    def _build(self) -> None:
        super()._build()
        self.is_episodic = self._settings.first_visit_only
        self._first_visits = first_visits(self._settings.episode_memory)

    def _rewards(self, batch: Batch) -> np.ndarray:
        before, after = self._levels_at_both_ends(batch)
        counts, gains = self.counts.numpy(), []
        places = self._levels * np.arange(len(counts))
        for frames in after:
            gains.append(prediction_gains(counts, frames))
            counts += np.bincount((frames + places).ravel(), minlength=counts.size).reshape(counts.shape)
        self.counts.assign(counts)
        bonuses = pseudo_count_bonus(np.stack(gains))
        if self.is_episodic:
            keys = (digests(np.concatenate(rows)).reshape(bonuses.shape) for rows in (before, after))
            bonuses *= self._first_visits.visit(batch, *keys)
        return bonuses
