import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from impala_tf import returns
from impala_tf.vtrace import vtrace
from tests import oracles
from tests.oracles import column

LENGTH, BATCH = 7, 3
seeds, horizons, lambdas = st.integers(0, 10**6), st.none() | st.integers(1, 9), st.floats(0, 1)


def on_policy(streams):
    return {name: array for name, array in streams.items() if name != "log_rhos"}


def literally(oracle, streams, **arguments):
    return np.transpose(
        [oracle(**{k: v[:, b] for k, v in streams.items()}, **arguments) for b in range(BATCH)]
    )


@given(seeds, horizons, lambdas, st.booleans())
def test_each_recursion_equals_its_sum_of_td_errors(seed, n, lambda_, is_variable):
    streams = oracles.random_streams(seed, LENGTH, BATCH)
    ones, zeros = np.ones((LENGTH + 1, BATCH)), {"log_rhos": np.zeros((LENGTH, BATCH))}
    per_state = np.random.default_rng(seed).random(ones.shape) if is_variable else lambda_ * ones
    given_lambda = per_state if is_variable else lambda_
    pairs = [
        (returns.n_step_return(**on_policy(streams), n=n), zeros | {"lambdas": ones}),
        (returns.control_variate_return(**streams, n=n), {"lambdas": ones}),
        (
            returns.lambda_return(**on_policy(streams), lambda_=given_lambda, n=n),
            zeros | {"lambdas": per_state},
        ),
        (returns.off_policy_lambda_return(**streams, lambda_=given_lambda, n=n), {"lambdas": per_state}),
    ]
    for result, special in pairs:
        np.testing.assert_allclose(result, literally(oracles.td_error_sum, streams | special, n=n), atol=1e-9)


@given(seeds, horizons)
def test_importance_sampled_returns_equal_their_products(seed, n):
    streams = oracles.random_streams(seed, LENGTH, BATCH)
    for estimator, whole in [
        (returns.trajectory_importance_return, True),
        (returns.per_decision_importance_return, False),
    ]:
        expected = literally(oracles.importance_sampled, streams, n=n, whole=whole)
        np.testing.assert_allclose(estimator(**streams, n=n), expected, atol=1e-9)


@given(seeds, st.integers(1, 9), lambdas)
def test_the_truncated_lambda_return_is_a_mixture_of_n_step_returns(seed, n, lambda_):
    streams = on_policy(oracles.random_streams(seed, LENGTH, BATCH))
    weights = [(1 - lambda_) * lambda_ ** (k - 1) for k in range(1, n)] + [lambda_ ** (n - 1)]
    mixture = sum(weight * returns.n_step_return(**streams, n=k) for k, weight in enumerate(weights, start=1))
    np.testing.assert_allclose(returns.lambda_return(**streams, lambda_=lambda_, n=n), mixture, atol=1e-9)


@given(seeds, horizons, lambdas)
def test_on_policy_the_estimators_coincide(seed, n, lambda_):
    streams = oracles.random_streams(seed, LENGTH, BATCH) | {"log_rhos": np.zeros((LENGTH, BATCH))}
    for estimator in OFF_POLICY:
        np.testing.assert_allclose(
            estimator(**streams, n=n), returns.n_step_return(**on_policy(streams), n=n)
        )
    expected = returns.lambda_return(**on_policy(streams), lambda_=lambda_)
    np.testing.assert_allclose(vtrace(**streams, lambda_=lambda_).targets, expected, atol=1e-6)


OFF_POLICY = [
    returns.trajectory_importance_return,
    returns.per_decision_importance_return,
    returns.control_variate_return,
]


@pytest.mark.parametrize("estimator", OFF_POLICY)
def test_an_action_that_pi_never_takes_does_not_reach_the_episode_before(estimator):
    result = estimator(column([0] * 4), column([1] * 3), column([0, 0.9, 0.9]), column([0, -np.inf, 0]))
    np.testing.assert_allclose(result, column([1, 0, 1]))


@pytest.mark.parametrize("case", oracles.RLAX_CASES)
def test_lambda_returns_equal_rlaxs(case):
    arrays = [column(case[name]) for name in ("values", "rewards", "discounts")]
    np.testing.assert_allclose(
        returns.lambda_return(*arrays, case["lambda_"]), column(case["lambda_returns"]), atol=1e-7
    )


def test_the_estimators_compile_for_any_length_and_pass_no_gradient():
    streams = oracles.random_streams(0, LENGTH, BATCH)
    tensors = {name: tf.constant(array) for name, array in streams.items()}
    signature = {name: tf.TensorSpec([None, None], tensor.dtype) for name, tensor in tensors.items()}

    def all_of_them(streams):
        lambda_returns = [returns.lambda_return(**on_policy(streams), lambda_=0.7, n=n) for n in (None, 3)]
        return tf.stack([*lambda_returns, *(estimator(**streams, n=3) for estimator in OFF_POLICY)])

    with tf.GradientTape() as tape:
        tape.watch(tensors["values"])
        eager = all_of_them(tensors)
    assert tape.gradient(eager, tensors["values"]) is None
    np.testing.assert_allclose(tf.function(all_of_them, [signature], autograph=False)(tensors), eager)
    with pytest.raises(ValueError, match="must be a number or match values"):
        returns.lambda_return(**on_policy(streams), lambda_=np.ones((LENGTH, BATCH)))


def test_td_lambda_equals_the_textbook_loop_for_a_nonlinear_value_and_goes_on_from_its_trace():
    generator, streams = np.random.default_rng(0), oracles.random_streams(3, 12, BATCH)
    states, start = generator.normal(size=(13, BATCH, 4)), generator.normal(size=(BATCH, 4))
    lambda_, step_size = np.array([0.0, 0.6, 1.0]), np.array([0.3, 0.2, 0.1])
    expected = start.copy()
    for b, w in enumerate(expected):
        z = np.zeros(4)
        for t in range(12):
            if not streams["valid"][t, b]:
                z[:] = 0
                continue
            value, discount = np.tanh(w @ states[t, b]), streams["discounts"][t, b]
            z += (1 - value**2) * states[t, b]
            w += (
                step_size[b]
                * (streams["rewards"][t, b] + discount * np.tanh(w @ states[t + 1, b]) - value)
                * z
            )
            z *= discount * lambda_[b]

    weights, trace = start, None
    for first in (0, 6):
        rows = {name: streams[name][first : first + 6] for name in ("rewards", "discounts", "valid")}
        weights, trace = tf.function(returns.td_lambda, autograph=False)(
            weights,
            states[first : first + 7],
            **rows,
            lambda_=lambda_,
            step_size=step_size,
            trace=trace,
            value_function=lambda w, x: tf.tanh(returns.linear_values(w, x)),
        )
    np.testing.assert_allclose(weights, expected, atol=1e-9)


@given(seeds, lambdas)
def test_with_small_steps_the_backward_view_equals_the_forward_view(seed, lambda_):
    generator, streams = np.random.default_rng(seed), on_policy(oracles.random_streams(seed, LENGTH, BATCH))
    features, start = generator.normal(size=(LENGTH + 1, BATCH, 4)), generator.normal(size=(BATCH, 4))
    del streams["values"]
    values = (features * start).sum(-1)
    errors = returns.lambda_return(values, **streams, lambda_=lambda_) - values[:-1]
    weights, _ = returns.td_lambda(start, features, **streams, lambda_=lambda_, step_size=1e-8)
    np.testing.assert_allclose(
        (weights - start) / 1e-8, np.einsum("tb,tbd->bd", errors, features[:-1]), atol=1e-3
    )


class RandomMdp:
    """Every path of three steps through 3 states and 2 actions, so that expectations are exact."""

    DISCOUNT = 0.8

    def __init__(self, seed):
        generator = np.random.default_rng(seed)
        self.moves, self.rewards = generator.dirichlet(np.ones(3), (3, 2)), generator.normal(size=(3, 2))
        self.pi, self.mu = generator.dirichlet([2, 2], (2, 3))
        paths = np.transpose(list(itertools.product(*[range(3), range(2)] * 3, range(3))))
        self.states, self.taken = paths[::2], (paths[:-1:2], paths[1::2])
        self.chances = np.prod(self.mu[self.taken] * self.moves[(*self.taken, self.states[1:])], axis=0)

    def value_of(self, policy):
        moves = np.einsum("sa,sat->st", policy, self.moves)
        return np.linalg.solve(np.eye(3) - self.DISCOUNT * moves, (policy * self.rewards).sum(-1))

    def expected(self, estimator, values):
        """The mean under μ of the estimator's first row, for each first state."""
        rewards = self.rewards[self.taken]
        log_rhos = np.log(self.pi / self.mu)[self.taken]
        first = estimator(values[self.states], rewards, np.full_like(rewards, self.DISCOUNT), log_rhos)[0]
        return np.bincount(self.states[0], self.chances * np.asarray(first))


@given(seeds)
def test_the_importance_sampled_returns_are_unbiased(seed):
    mdp = RandomMdp(seed)
    for estimator in OFF_POLICY:
        np.testing.assert_allclose(
            mdp.expected(estimator, mdp.value_of(mdp.pi)), mdp.value_of(mdp.pi), atol=1e-9
        )


@given(seeds, st.sampled_from([0.5, 1.0, 1.5, 4.0]), st.sampled_from([0.0, 0.5, 1.0]))
def test_vtrace_converges_to_the_clipped_policys_value_within_the_contraction_bound(seed, rho_bar, share):
    mdp = RandomMdp(seed)

    def operator(values):
        return mdp.expected(lambda *inputs: vtrace(*inputs, rho_bar, share * rho_bar).targets, values)

    # It is affine, so four calls tell all of it.
    offset = operator(np.zeros(3))
    matrix = np.transpose([operator(unit) - offset for unit in np.eye(3)])
    clipped = np.minimum(rho_bar * mdp.mu, mdp.pi)
    fixed_point, beta = mdp.value_of(clipped / clipped.sum(-1, keepdims=True)), clipped.sum(-1).min()
    values, bound = np.random.default_rng(seed).normal(scale=10, size=3), 1 - (1 - mdp.DISCOUNT) * beta
    for _ in range(2000):
        error, values = np.abs(values - fixed_point).max(), matrix @ values + offset
        assert np.abs(values - fixed_point).max() <= bound * error + 1e-9
    np.testing.assert_allclose(values, fixed_point, atol=1e-6)
