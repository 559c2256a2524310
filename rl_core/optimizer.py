"""Global-norm clipping, then RMSProp or Adam, at a linearly annealed rate."""

from collections.abc import Sequence

import tensorflow as tf

from rl_core.loss_scale import LossScale
from rl_core.replicas import sum_over_replicas
from rl_core.settings.training import OptimizerSettings

_ADAM_BETA1, _ADAM_BETA2 = 0.9, 0.999


class Adaptable:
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
        """`precision` is the network's `--mixed_precision`."""
        super().__init__()
        self.loss_scale = LossScale() if precision == "float16" else None
        self._settings = settings
        self._weights = list(weights)
        initial_square = tf.ones_like if settings.optimizer == "rmsprop" else tf.zeros_like
        self.mean_squares = [tf.Variable(initial_square(weight), trainable=False) for weight in weights]
        self.momenta = [tf.Variable(tf.zeros_like(weight), trainable=False) for weight in weights]
        self.steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.learning_rate = Adaptable(settings.learning_rate)
        self.epsilon = Adaptable(settings.optimizer_epsilon)
        self.max_gradient_norm = Adaptable(settings.max_gradient_norm)

    def descend(
        self, tape: tf.GradientTape, loss: tf.Tensor, budget_spent: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Takes a step down `loss`, which `tape` recorded, unless it is not finite."""
        scale = self.loss_scale.factor.read_value() if self.loss_scale else None
        gradients = tape.gradient(loss, self._weights, scale, unconnected_gradients="zero")
        if not self.loss_scale:
            return self.step(gradients, budget_spent, tf.math.is_finite(loss))
        figures = self.step(
            [gradient / scale for gradient in gradients], budget_spent, tf.math.is_finite(loss)
        )
        overflowed = self.loss_scale.adapt(tf.math.is_finite(figures["gradient_norm"]))
        return figures | {
            "gradient_norm": tf.where(overflowed, 0.0, figures["gradient_norm"]),
            "overflow_share": tf.cast(overflowed, tf.float32),
        }

    def step(
        self, gradients: Sequence[tf.Tensor], budget_spent: tf.Tensor, is_sound: tf.Tensor | bool = True
    ) -> dict[str, tf.Tensor]:
        """Descends `gradients`, unless they are not finite, and returns figures to log.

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
        clipped = tf.clip_by_global_norm(dense, limit, norm)[0] if settings.max_gradient_norm else dense
        tf.cond(tf.math.is_finite(norm) & is_sound, lambda: self._apply(clipped, rate), lambda: None)
        return {"gradient_norm": norm, "learning_rate": rate}

    def _apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor) -> None:
        settings = self._settings
        steps = tf.cast(self.steps.assign_add(1), tf.float32)
        beta1_power, beta2_power = _ADAM_BETA1**steps, _ADAM_BETA2**steps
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
                tf.raw_ops.ResourceApplyRMSProp(
                    ms=mean_square.handle,
                    mom=momentum.handle,
                    rho=settings.rmsprop_decay,
                    momentum=settings.rmsprop_momentum,
                    **shared,
                )
            else:
                tf.raw_ops.ResourceApplyAdam(
                    m=momentum.handle,
                    v=mean_square.handle,
                    beta1=_ADAM_BETA1,
                    beta2=_ADAM_BETA2,
                    beta1_power=beta1_power,
                    beta2_power=beta2_power,
                    **shared,
                )
