"""The losses' gradients against the paper's formulas, written out state by state."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from acer_tf import continuous_loss as continuous
from acer_tf import discrete_loss as discrete
from acer_tf.settings import LossSettings
from rl_core.ops.distributions import Categorical, Gaussian
from rl_core.trajectory import Transitions
from tests import oracles

LENGTH, BATCH, SIZE = 6, 3, 3
C, DELTA, VALUE_COST, ENTROPY_COST = 1.3, 0.2, 0.7, 0.05
ABLATIONS = [{}, {"trust_region": False}, {"truncation": False}, {"retrace": False}]


def loss_settings(ablation):
    return LossSettings(
        truncation_threshold=C,
        trust_region_delta=DELTA,
        value_cost=VALUE_COST,
        entropy_cost=ENTROPY_COST,
        **ablation,
    )


def gaussian(mean, stddev):
    return Gaussian(tf.concat([mean, np.broadcast_to(np.log(stddev), mean.shape)], axis=-1))


@pytest.mark.parametrize("c", [0.01, 0.7, 1.0, 2.5, 100.0, np.inf])
def test_truncation_plus_correction_is_the_exact_gradient_in_a_bandit(c):
    pi, mu, q = np.array([0.7, 0.2, 0.1]), np.array([0.1, 0.3, 0.6]), np.array([1.0, -2.0, 0.5])
    advantages = np.tile(q - pi @ q, (3, 1))
    policy, behaviour = (Categorical(np.log(np.tile(p, (3, 1)))) for p in (pi, mu))
    g_by_action = discrete.policy_gradient(policy, behaviour, np.arange(3), advantages[0], advantages, c)

    logits = tf.Variable(np.log(pi))
    with tf.GradientTape(persistent=True) as tape:
        probabilities = tf.nn.softmax(logits)
        expected_reward = tf.reduce_sum(probabilities * q)
    estimate = tape.gradient(probabilities, logits, output_gradients=tf.constant(mu @ g_by_action.numpy()))
    np.testing.assert_allclose(estimate, tape.gradient(expected_reward, logits), atol=1e-12)


@pytest.mark.parametrize("c", [0.3, 1.0, 5.0, np.inf])
def test_the_sampled_correction_gives_the_exact_gradient_in_a_continuous_bandit(c):
    # With Q(a) = −(a − 2)², the gradient of E[Q] with respect to the mean m is −2(m − 2).
    mean, behaviour_mean, stddev = 0.4, -0.1, 0.5
    noise = np.linspace(-9, 9, 4001)[:, None]
    density = stats.norm.pdf(noise) / stats.norm.pdf(noise).sum()
    actions, drawn = behaviour_mean + stddev * noise, mean + stddev * noise
    policy, behaviour = (gaussian(np.full_like(noise, m), stddev) for m in (mean, behaviour_mean))
    g = continuous.policy_gradient(
        policy, behaviour, actions, -((actions[:, 0] - 2) ** 2), drawn, -((drawn[:, 0] - 2) ** 2), c
    )
    assert np.sum(density * g) == pytest.approx(-2 * (mean - 2), rel=1e-4)


@pytest.mark.parametrize("ablation", ABLATIONS, ids=str)
def test_discrete_gradients(ablation):
    settings, generator = loss_settings(ablation), np.random.default_rng(0)
    values, rewards, discounts, _, valid = oracles.random_streams(1, LENGTH, BATCH).values()
    logits, behaviour, average, q = generator.normal(size=(4, LENGTH, BATCH, SIZE))
    actions = generator.integers(SIZE, size=(LENGTH, BATCH))
    pi, mu, pi_average = map(oracles.softmax, (logits, behaviour, average))
    taken, c = np.eye(SIZE)[actions], C if settings.truncation else np.inf
    q_taken, rho_taken = (q * taken).sum(-1), (pi / mu * taken).sum(-1)
    traces = np.minimum(1, rho_taken) if settings.retrace else rho_taken
    targets = oracles.batched_returns(q_taken, values, rewards, discounts, traces, valid)

    expected = np.zeros_like(logits)
    for state in zip(*np.nonzero(valid), strict=True):
        p, value = pi[state], values[state]
        score = np.diag(1 / p)
        g = min(c, rho_taken[state]) * (targets[state] - value) * score[actions[state]]
        for a in range(SIZE):
            g += p[a] * max(0, 1 - c * mu[state][a] / p[a]) * (q[state][a] - value) * score[a]
        g += ENTROPY_COST * (-np.log(p) - 1)
        z = oracles.nearest_allowed(g, -pi_average[state] / p, DELTA) if settings.trust_region else g
        expected[state] = -(np.diag(p) - np.outer(p, p)) @ z / valid.sum()

    variables = [tf.Variable(array) for array in (logits, q, values, average)]
    with tf.GradientTape() as tape:
        loss, metrics = discrete.discrete_loss(
            Categorical(variables[0]),
            Categorical(behaviour),
            Categorical(variables[3]) if settings.trust_region else None,
            variables[1],
            variables[2],
            Transitions(actions, rewards, discounts, valid, None),
            settings,
        )
    logit_gradient, q_gradient, *others = tape.gradient(loss, variables)
    np.testing.assert_allclose(logit_gradient, expected, atol=1e-6)
    q_error = VALUE_COST * valid * (q_taken - targets) / valid.sum()
    np.testing.assert_allclose(q_gradient, taken * q_error[..., None], atol=1e-9)
    assert others == [None, None]
    assert not settings.trust_region or 0 < metrics["projected_share"] < 1
    assert not settings.truncation or 0 < metrics["importance_weight_clipped_share"] < 1


@pytest.mark.parametrize("ablation", ABLATIONS, ids=str)
def test_continuous_gradients(ablation):
    settings, generator, stddev = loss_settings(ablation), np.random.default_rng(0), 0.6
    values, rewards, discounts, _, valid = oracles.random_streams(1, LENGTH, BATCH).values()
    mean, behaviour, average, actions, drawn = 0.4 * generator.normal(size=(5, LENGTH, BATCH, SIZE))
    q_taken, q_drawn = generator.normal(size=(2, LENGTH, BATCH))
    c = C if settings.truncation else np.inf
    rho, rho_drawn = (
        np.prod(stats.norm.pdf(a, mean, stddev) / stats.norm.pdf(a, behaviour, stddev), -1)
        for a in (actions, drawn)
    )
    traces = (np.minimum(1, rho ** (1 / SIZE)), np.ones_like(rho)) if settings.retrace else (rho, rho)
    q_ret, q_opc = (oracles.batched_returns(q_taken, values, rewards, discounts, t, valid) for t in traces)
    v_target = np.minimum(1, rho) * (q_ret - q_taken) + values[:-1]

    expected = np.zeros_like(mean)
    for state in zip(*np.nonzero(valid), strict=True):
        m, value = mean[state], values[state]
        g = min(c, rho[state]) * (q_opc[state] - value) * (actions[state] - m) / stddev**2
        g += max(0, 1 - c / rho_drawn[state]) * (q_drawn[state] - value) * (drawn[state] - m) / stddev**2
        z = (
            oracles.nearest_allowed(g, (m - average[state]) / stddev**2, DELTA)
            if settings.trust_region
            else g
        )
        expected[state] = -z / valid.sum()

    variables = [tf.Variable(array) for array in (mean, values, q_taken, drawn, q_drawn, average)]
    with tf.GradientTape() as tape:
        loss, metrics = continuous.continuous_loss(
            gaussian(variables[0], stddev),
            gaussian(behaviour, stddev),
            gaussian(variables[5], stddev) if settings.trust_region else None,
            continuous.Critique(*variables[1:5]),
            Transitions(actions, rewards, discounts, valid, None),
            settings,
        )
    mean_gradient, value_gradient, q_gradient, *others = tape.gradient(loss, variables)
    weight = VALUE_COST * valid / valid.sum()
    np.testing.assert_allclose(mean_gradient, expected, atol=1e-6)
    np.testing.assert_allclose(q_gradient, weight * (q_taken - q_ret), atol=1e-9)
    np.testing.assert_allclose(
        value_gradient, np.vstack([weight * (values[:-1] - v_target), np.zeros(BATCH)]), atol=1e-9
    )
    assert others == [None] * 3
    assert not settings.trust_region or 0 < metrics["projected_share"] < 1
    assert (rho_drawn[valid] > C).any()
