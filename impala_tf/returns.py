"""The family of returns that V-trace belongs to (Sutton and Barto, 2018, chapters 7 and 12).

Each takes `values` [T+1, B], whose last row is the bootstrap, and the rest [T, B], and gives G_t [T, B]:

    discounts   γ, or 0 where the episode terminated
    log_rhos    log π(a_t|x_t) − log μ(a_t|x_t)
    n           the most rewards that a return holds. It is cut short at row T, and None goes that far
    valid       false where no action was taken. There G_t = V(x_t), so a time limit bootstraps

No gradient flows through a result.
"""

from collections.abc import Callable

import tensorflow as tf

from rl_core.ops.masking import masked
from rl_core.ops.returns import accumulate_backwards, estimator_inputs
from rl_core.trajectory import Array


def n_step_return(
    values: Array, rewards: Array, discounts: Array, n: int | None = None, valid: Array | None = None
) -> tf.Tensor:
    """Computes the n-step return: G_t = r_t + γ_t·G_{t+1}."""
    values, rewards, discounts = estimator_inputs(values, rewards=rewards, discounts=discounts)
    return _unwind(rewards, discounts, values, n, valid)


def trajectory_importance_return(
    values: Array,
    rewards: Array,
    discounts: Array,
    log_rhos: Array,
    n: int | None = None,
    valid: Array | None = None,
) -> tf.Tensor:
    """Computes the n-step return, times the ρ of every action that it spans."""
    values, discounts, log_rhos = estimator_inputs(values, discounts=discounts, log_rhos=log_rhos)
    goes_on = tf.cast(discounts != 0, values.dtype)
    finite = tf.maximum(log_rhos, -1e4)  # Where π(a) = 0, an episode's end would multiply −∞ by 0.
    log_weights = _unwind(finite, goes_on, tf.zeros_like(values), n, valid)
    return tf.exp(log_weights) * n_step_return(values, rewards, discounts, n, valid)


def per_decision_importance_return(
    values: Array,
    rewards: Array,
    discounts: Array,
    log_rhos: Array,
    n: int | None = None,
    valid: Array | None = None,
) -> tf.Tensor:
    """Computes the per-decision importance-sampled return: G_t = ρ_t·(r_t + γ_t·G_{t+1})."""
    values, rewards, discounts, log_rhos = estimator_inputs(
        values, rewards=rewards, discounts=discounts, log_rhos=log_rhos
    )
    rhos = tf.exp(log_rhos)
    return _unwind(rhos * rewards, rhos * discounts, values, n, valid)


def control_variate_return(
    values: Array,
    rewards: Array,
    discounts: Array,
    log_rhos: Array,
    n: int | None = None,
    valid: Array | None = None,
) -> tf.Tensor:
    """Computes the per-decision return with a control variate.

    G_t = ρ_t·(r_t + γ_t·G_{t+1}) + (1 − ρ_t)·V(x_t)
    """
    return off_policy_lambda_return(values, rewards, discounts, log_rhos, 1.0, n, valid)


def lambda_return(
    values: Array,
    rewards: Array,
    discounts: Array,
    lambda_: Array,
    n: int | None = None,
    valid: Array | None = None,
) -> tf.Tensor:
    """Computes the λ-return.

    G_t = r_t + γ_t·((1 − λ_{t+1})·V(x_{t+1}) + λ_{t+1}·G_{t+1})

    With `n` it is the truncated λ-return. `lambda_` is a number, or a variable λ for each state, [T+1, B].
    """
    return off_policy_lambda_return(values, rewards, discounts, tf.zeros_like(rewards), lambda_, n, valid)


def off_policy_lambda_return(
    values: Array,
    rewards: Array,
    discounts: Array,
    log_rhos: Array,
    lambda_: Array,
    n: int | None = None,
    valid: Array | None = None,
) -> tf.Tensor:
    """Computes the off-policy λ-return with control variates.

    G_t = ρ_t·(r_t + γ_t·((1 − λ_{t+1})·V(x_{t+1}) + λ_{t+1}·G_{t+1})) + (1 − ρ_t)·V(x_t)

    `lambda_` is as in `lambda_return`.
    """
    values, rewards, discounts, log_rhos = estimator_inputs(
        values, rewards=rewards, discounts=discounts, log_rhos=log_rhos
    )
    rhos, lambdas = tf.exp(log_rhos), _lambda_of_each_state(lambda_, values)[1:]
    terms = rhos * (rewards + discounts * (1 - lambdas) * values[1:]) + (1 - rhos) * values[:-1]
    return _unwind(terms, rhos * discounts * lambdas, values, n, valid)


def linear_values(weights: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(weights * tf.cast(features, weights.dtype), axis=-1)


def td_lambda(
    weights: Array,
    states: Array,
    rewards: Array,
    discounts: Array,
    lambda_: Array,
    step_size: Array,
    trace: Array | None = None,
    valid: Array | None = None,
    value_function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] = linear_values,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Runs semi-gradient TD(λ) in the backward view.

    At each step, z ← γλ·z + ∇V(x_t), then w ← w + α·δ_t·z.

    Args:
        weights: w [B, d]. Each column of the batch is a learner of its own.
        states: [T+1, B, ...].
        rewards: [T, B].
        discounts: [T, B].
        lambda_: λ, a number or [B].
        step_size: α, a number or [B].
        trace: [B, d], from the call on the rows before. Default: zeros.
        valid: [T, B]. An invalid row changes no weight and clears the trace.
        value_function: maps weights [B, d] and states [B, ...] to values [B].

    Returns:
        The new weights, and the trace to go on with.
    """
    weights, states = tf.convert_to_tensor(weights), tf.convert_to_tensor(states)
    _, rewards, discounts = estimator_inputs(
        tf.zeros(tf.shape(states)[:2], weights.dtype), rewards=rewards, discounts=discounts
    )
    lambda_, step_size = _as_type_of(weights, lambda_), _as_type_of(weights, step_size)

    def step(carried: tuple[tf.Tensor, tf.Tensor], row: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tf.Tensor]:
        (w, decayed), (state, reward, discount, following, acted) = carried, row
        with tf.GradientTape() as tape:
            tape.watch(w)
            value = value_function(w, state)
        z = acted[:, None] * (decayed + tape.gradient(value, w))
        delta = reward + discount * value_function(w, following) - value
        return w + (step_size * delta)[:, None] * z, (discount * lambda_)[:, None] * z

    rows = (states[:-1], rewards, discounts, states[1:], masked(tf.ones_like(rewards), valid))
    start = tf.zeros_like(weights) if trace is None else _as_type_of(weights, trace)
    return tf.nest.map_structure(tf.stop_gradient, tf.foldl(step, rows, (weights, start)))


def _unwind(
    terms: tf.Tensor, decays: tf.Tensor, values: tf.Tensor, n: int | None, valid: Array | None
) -> tf.Tensor:
    """Solves G_t = terms_t + decays_t·G_{t+1}, where G is V after n steps, at row T, and on invalid rows."""
    if n is not None and n < 1:
        raise ValueError(f"n={n} must be at least 1, or None for no limit.")
    if valid is not None:
        terms, decays = tf.where(tf.cast(valid, tf.bool), terms, values[:-1]), masked(decays, valid)
    if n is None:
        last = terms[-1:] + decays[-1:] * values[-1:]
        return accumulate_backwards(tf.concat([terms[:-1], last], axis=0), decays)
    return tf.foldl(
        lambda shorter, _: terms + decays * tf.concat([shorter[1:], values[-1:]], axis=0),
        tf.range(tf.minimum(n, tf.shape(terms)[0])),
        values[:-1],
    )


def _lambda_of_each_state(lambda_: Array, values: tf.Tensor) -> tf.Tensor:
    lambdas = tf.stop_gradient(_as_type_of(values, lambda_))
    if lambdas.shape.rank and not lambdas.shape.is_compatible_with(values.shape):
        raise ValueError(
            f"lambda_ has shape {lambdas.shape}, but must be a number or match values, {values.shape}."
        )
    return lambdas + tf.zeros_like(values)


def _as_type_of(model: tf.Tensor, array: Array) -> tf.Tensor:
    return tf.cast(tf.convert_to_tensor(array, dtype_hint=model.dtype), model.dtype)
