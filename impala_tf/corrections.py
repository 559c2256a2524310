"""The four off-policy corrections that section 5.2.2 of the paper compares."""

import math

import tensorflow as tf

from impala_tf.settings import LossSettings
from impala_tf.vtrace import VTrace, vtrace
from rl_core.trajectory import Transitions

_LOG_EPSILON = math.log(1e-6)


def corrected_targets(
    values: tf.Tensor, log_rhos: tf.Tensor, transitions: Transitions, settings: LossSettings
) -> VTrace:
    """Returns the value targets and advantages under the chosen off-policy correction.

    All but V-trace learn the uncorrected return G_t. one_step weighs G_t − V(x_t) by min(ρ̄, π/μ).
    """
    inputs = (values, transitions.rewards, transitions.discounts)
    lambda_, valid = settings.vtrace_lambda, transitions.valid
    if settings.correction == "vtrace":
        return vtrace(*inputs, log_rhos, settings.rho_bar, settings.c_bar, lambda_, valid)
    targets, advantages = vtrace(*inputs, tf.zeros_like(log_rhos), lambda_=lambda_, valid=valid)
    if settings.correction == "one_step":
        advantages *= tf.minimum(tf.exp(log_rhos), settings.rho_bar)
    return VTrace(targets, advantages)


def corrected_log_probs(log_probs: tf.Tensor, settings: LossSettings) -> tf.Tensor:
    """Returns log π(a|x), or log(π(a|x) + ε) with the ε-correction."""
    if settings.correction != "epsilon":
        return log_probs
    return _LOG_EPSILON + tf.nn.softplus(log_probs - _LOG_EPSILON)
