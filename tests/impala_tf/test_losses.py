import numpy as np
import pytest
import tensorflow as tf

from impala_tf.losses import impala_loss
from impala_tf.settings import LossSettings
from rl_core.ops.distributions import Categorical
from rl_core.trajectory import Transitions
from tests import oracles

LENGTH, BATCH, ACTIONS = 6, 3, 4


@pytest.mark.parametrize(("reduction", "standardise"), [("sum", False), ("mean", False), ("mean", True)])
def test_loss_and_gradients_equal_the_formulas(reduction, standardise):
    settings = LossSettings(
        rho_bar=1.7,
        c_bar=0.8,
        vtrace_lambda=0.6,
        value_cost=0.3,
        entropy_cost=0.2,
        loss_reduction=reduction,
        normalise_advantages=standardise,
    )
    generator = np.random.default_rng(0)
    streams = oracles.random_streams(1, LENGTH, BATCH)
    valid = streams["valid"]
    logits, behaviour = generator.normal(size=(2, LENGTH, BATCH, ACTIONS))
    actions = generator.integers(ACTIONS, size=(LENGTH, BATCH))

    pi, taken = oracles.softmax(logits), np.eye(ACTIONS)[actions]
    log_pi = np.log((pi * taken).sum(-1))
    streams["log_rhos"] = log_pi - np.log((oracles.softmax(behaviour) * taken).sum(-1))
    per_stream = [
        oracles.vtrace(**{k: v[:, b] for k, v in streams.items()}, rho_bar=1.7, c_bar=0.8, lambda_=0.6)
        for b in range(BATCH)
    ]
    targets, advantages = np.transpose(per_stream, (1, 2, 0))
    if standardise:
        advantages = (advantages - advantages[valid].mean()) / advantages[valid].std()
    entropy, error = -(pi * np.log(pi)).sum(-1), streams["values"][:-1] - targets
    weight = valid / (valid.sum() if reduction == "mean" else 1)

    variables = [tf.Variable(logits), tf.Variable(streams["values"])]
    transitions = Transitions(actions, streams["rewards"], streams["discounts"], valid, None)
    with tf.GradientTape() as tape:
        loss, metrics = impala_loss(
            Categorical(variables[0]),
            Categorical(tf.constant(behaviour)),
            variables[1],
            transitions,
            settings,
        )
    logit_gradient, value_gradient = tape.gradient(loss, variables)

    np.testing.assert_allclose(
        loss, np.sum(weight * (-advantages * log_pi + 0.15 * error**2 - 0.2 * entropy))
    )
    # These hold only if targets, advantages and weights are constants.
    expected = -advantages[..., None] * (taken - pi) + 0.2 * pi * (np.log(pi) + entropy[..., None])
    np.testing.assert_allclose(logit_gradient, weight[..., None] * expected, atol=1e-7)
    np.testing.assert_allclose(value_gradient, np.vstack([weight * 0.3 * error, np.zeros(BATCH)]), atol=1e-9)
    weights = np.exp(streams["log_rhos"])[valid]
    np.testing.assert_allclose(metrics["entropy"], entropy[valid].mean())
    np.testing.assert_allclose(metrics["importance_weight"], weights.mean())
    np.testing.assert_allclose(metrics["importance_weight_max"], weights.max())
    np.testing.assert_allclose(metrics["importance_weight_clipped_share"], np.mean(weights > 1.7))
