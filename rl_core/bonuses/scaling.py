"""Brings a bonus to a steady scale, whatever its own units."""

import numpy as np
import tensorflow as tf

from rl_core.networks.encoder import RunningMoments
from rl_core.networks.reward_normaliser import DiscountedReturns
from rl_core.settings.bonus import SCALINGS

_PRIOR_COUNT, _LEAST_VARIANCE, _MOMENTUM = 1e-4, 1e-16, 0.9


class BonusScaler(tf.Module):
    """Divides a bonus by a running deviation.

    `returns` takes that of u ← γ·u + bonus, which runs forwards in time and is never reset, as in RND.
    `deviation` takes the bonus's own, and `none` leaves it as it is.

    `centres` first subtracts the mean of about the last ten batches. A bonus that is always positive raises
    the value of the states that have been learnt, so a state whose value is still near 0 looks worse.
    """

    def __init__(self, scaling: str, discount: float = 0.99, centres: bool = False) -> None:
        super().__init__()
        if scaling not in SCALINGS:
            raise ValueError(f"The scaling is {scaling!r}, and must be one of: {', '.join(SCALINGS)}.")
        self._scaling, self._centres, self._sums = scaling, centres, DiscountedReturns(discount)
        self.moments = RunningMoments((), _PRIOR_COUNT)
        self.recent_total, self.recent_count = (tf.Variable(0.0, trainable=False) for _ in range(2))
        signature = [tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.float64)]
        self._compiled_scale = tf.function(self._scale, signature, autograph=False)

    def __call__(self, bonuses: np.ndarray, env_ids: np.ndarray) -> np.ndarray:
        """Adds fresh bonuses [T, B] to the statistics, and returns them scaled."""
        samples = bonuses.astype(np.float64).ravel()
        if self._scaling == "returns":
            samples = self._sums.advance(bonuses, np.ones(bonuses.shape, bool), np.asarray(env_ids))
        return self._compiled_scale(bonuses.astype(np.float32), samples).numpy()

    def _scale(self, bonuses: tf.Tensor, samples: tf.Tensor) -> tf.Tensor:
        if self._centres:
            total = self.recent_total.assign(_MOMENTUM * self.recent_total + tf.reduce_mean(bonuses))
            bonuses -= total / self.recent_count.assign(_MOMENTUM * self.recent_count + 1)
        if self._scaling == "none":
            return bonuses
        self.moments.update(samples)
        return bonuses / tf.cast(tf.sqrt(self.moments.variance + _LEAST_VARIANCE), tf.float32)
