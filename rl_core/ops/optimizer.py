"""Global-norm clipping, then RMSProp, Adam or Muon, at a linearly annealed rate."""

from collections.abc import Sequence

import tensorflow as tf

from rl_core.ops.muon import apply_muon, suits_muon
from rl_core.ops.replicas import sum_over_replicas
from rl_core.settings.training import VECTOR_RATE, OptimizerSettings
from rl_core.stack import as_tf_variable

_ADAM_BETA1, _ADAM_BETA2 = 0.9, 0.999
_FIRST_SCALE, _LEAST_SCALE, _MOST_SCALE, _STEPS_TO_DOUBLE = 2.0**15, 2.0**-10, 2.0**24, 2000


class LossScale:
    """Keeps small gradients from vanishing in float16 (Micikevicius et al., 2018, section 3.2).

    It is no tf.Module, so a checkpoint works with or without it. It finds its level in a few steps.
    """

    def __init__(self) -> None:
        self.factor = tf.Variable(_FIRST_SCALE, trainable=False)

    def adapt(self, is_finite: tf.Tensor) -> tf.Tensor:
        """Adapts the scale to whether the gradient was finite.

        Returns whether the scale caused an overflow.
        """
        factor = self.factor.read_value()
        grown = tf.minimum(factor * 2 ** (1 / _STEPS_TO_DOUBLE), _MOST_SCALE)
        self.factor.assign(tf.where(is_finite, grown, tf.maximum(factor / 2, _LEAST_SCALE)))
        return ~is_finite & (factor > _LEAST_SCALE)


class Hyperparameter:
    """A setting that can change under a compiled function. It is no tf.Module, so no checkpoint holds it."""

    def __init__(self, value: float) -> None:
        self.variable = tf.Variable(value, dtype=tf.float32, trainable=False)


class Optimizer(tf.Module):
    """Steps a fixed list of variables with TensorFlow's fused kernels.

    RMSProp is the form that the original IMPALA ran, which no Keras optimiser matches:
    m ← d·m + (1 − d)·g² from m = 1, and a step of rate·g / √(m + ε).
    """

    def __init__(
        self, weights: Sequence[tf.Variable], settings: OptimizerSettings, precision: str = "off"
    ) -> None:
        """Creates the slots for `weights`. `precision` is the network's `--mixed_precision`."""
        super().__init__()
        self.loss_scale = LossScale() if precision == "float16" else None
        self._settings = settings
        self._weights = weights = [as_tf_variable(weight) for weight in weights]
        initial_square = tf.ones_like if settings.optimizer == "rmsprop" else tf.zeros_like
        self.mean_squares = [tf.Variable(initial_square(weight), trainable=False) for weight in weights]
        self.momenta = [tf.Variable(tf.zeros_like(weight), trainable=False) for weight in weights]
        self.steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.learning_rate = Hyperparameter(
            VECTOR_RATE if settings.learning_rate is None else settings.learning_rate
        )
        self.epsilon = Hyperparameter(settings.optimizer_epsilon)
        self.max_gradient_norm = Hyperparameter(settings.max_gradient_norm)

    def descend(
        self,
        tape: tf.GradientTape,
        loss: tf.Tensor,
        budget_spent: tf.Tensor,
        copies: Sequence[tf.Variable] | None = None,
    ) -> dict[str, tf.Tensor]:
        """Takes a gradient step on `loss`, which `tape` recorded, unless it is not finite.

        If the loss was computed with `copies` of the weights, their gradient is applied to the weights.
        """
        scale = self.loss_scale.factor.read_value() if self.loss_scale else None
        gradients = tape.gradient(loss, copies or self._weights, scale, unconnected_gradients="zero")
        if not self.loss_scale:
            return self.step(gradients, budget_spent, tf.math.is_finite(loss))
        metrics = self.step(
            [gradient / scale for gradient in gradients], budget_spent, tf.math.is_finite(loss)
        )
        overflowed = self.loss_scale.adapt(tf.math.is_finite(metrics["gradient_norm"]))
        return metrics | {
            "gradient_norm": tf.where(overflowed, 0.0, metrics["gradient_norm"]),
            "overflow_share": tf.cast(overflowed, tf.float32),
        }

    def step(
        self, gradients: Sequence[tf.Tensor], budget_spent: tf.Tensor, is_sound: tf.Tensor | bool = True
    ) -> dict[str, tf.Tensor]:
        """Applies `gradients`, unless they are not finite, and returns metrics to log.

        Args:
            gradients: one for each variable. Those of all replicas are summed.
            budget_spent: the share of the run that is over, from 0 to 1.
            is_sound: whether to step at all.
        """
        settings = self._settings
        rate = self.learning_rate.variable.read_value()
        if settings.anneal_learning_rate:
            rate *= tf.maximum(0.0, 1.0 - budget_spent)
        dense = sum_over_replicas([tf.convert_to_tensor(gradient) for gradient in gradients])
        norm = tf.linalg.global_norm(dense)
        limit = self.max_gradient_norm.variable.read_value()
        scale = limit * tf.minimum(1 / norm, 1 / limit) if settings.max_gradient_norm else 1.0
        is_taken = tf.math.is_finite(norm) & is_sound
        scale = tf.where(is_taken, scale, 0.0)
        self._apply([tf.math.multiply_no_nan(gradient, scale) for gradient in dense], rate, is_taken)
        return {"gradient_norm": norm, "learning_rate": rate}

    def _apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor, is_taken: tf.Tensor) -> None:
        """Steps, or else makes a step of size 0 in which nothing decays.

        To branch instead, a GPU would have to stop and send `is_taken` to the host.
        """
        settings = self._settings
        steps = tf.maximum(tf.cast(self.steps.assign_add(tf.cast(is_taken, tf.int64)), tf.float32), 1.0)
        beta1_power, beta2_power = _ADAM_BETA1**steps, _ADAM_BETA2**steps
        rate, inertia = (tf.where(is_taken, value, 0.0) for value in (rate, settings.rmsprop_momentum))
        rho, beta1, beta2 = (
            tf.where(is_taken, decay, 1.0) for decay in (settings.rmsprop_decay, _ADAM_BETA1, _ADAM_BETA2)
        )
        epsilon = self.epsilon.variable.read_value()
        slots = zip(self._weights, self.mean_squares, self.momenta, gradients, strict=True)
        for weight, mean_square, momentum, gradient in slots:
            shared = {
                "var": weight.handle,
                "grad": gradient,
                "lr": rate,
                "epsilon": epsilon,
            }
            if settings.optimizer == "rmsprop":
                before = momentum.read_value() if settings.rmsprop_momentum else None
                tf.raw_ops.ResourceApplyRMSProp(
                    ms=mean_square.handle, mom=momentum.handle, rho=rho, momentum=inertia, **shared
                )
                if before is not None:
                    momentum.assign(tf.where(is_taken, momentum, before))
            elif settings.optimizer == "muon" and suits_muon(weight.shape):
                apply_muon(weight, momentum, gradient, rate, beta1, settings.muon_weight_decay)
            else:
                tf.raw_ops.ResourceApplyAdam(
                    m=momentum.handle,
                    v=mean_square.handle,
                    beta1=beta1,
                    beta2=beta2,
                    beta1_power=beta1_power,
                    beta2_power=beta2_power,
                    **shared,
                )
