"""The equations in their slow, literal form, for one stream at a time, and rlax's results."""

import json
from pathlib import Path

import numpy as np
from scipy import optimize

RLAX_CASES = json.loads((Path(__file__).parent / "data" / "returns_rlax.json").read_text())["cases"]


def column(values):
    """One stream as a batch of one."""
    return np.array(values, np.float64)[:, None]


def segment_end(valid, start):
    """The first row from `start` on at which no action was taken, or T."""
    return next((t for t in range(start, len(valid)) if not valid[t]), len(valid))


def vtrace(values, rewards, discounts, log_rhos, rho_bar, c_bar, lambda_, valid):
    """v_s = V(x_s) + Σ_t (Π_{i=s}^{t-1} γ_i c_i) δ_t"""
    length = len(rewards)
    rhos = np.minimum(rho_bar, np.exp(log_rhos))
    cs = lambda_ * np.minimum(c_bar, np.exp(log_rhos))
    targets = np.array(values, np.float64)
    for s in range(length):
        for t in range(s, segment_end(valid, s)):
            delta = rhos[t] * (rewards[t] + discounts[t] * values[t + 1] - values[t])
            targets[s] += np.prod(discounts[s:t]) * np.prod(cs[s:t]) * delta
    advantages = [
        rhos[s] * (rewards[s] + discounts[s] * targets[s + 1] - values[s]) if valid[s] else 0.0
        for s in range(length)
    ]
    return targets[:-1], np.array(advantages)


def gae(values, rewards, discounts, lambda_, valid):
    """A_s = Σ_t λ^(t−s) (Π_{i=s}^{t-1} γ_i) δ_t"""
    return np.array(
        [
            sum(
                lambda_ ** (t - s)
                * np.prod(discounts[s:t])
                * (rewards[t] + discounts[t] * values[t + 1] - values[t])
                for t in range(s, segment_end(valid, s))
            )
            for s in range(len(rewards))
        ]
    )


def random_streams(seed, length, batch_size):
    """Arguments for an estimator, with terminations, time limits and weights on both sides of 1."""
    generator = np.random.default_rng(seed)
    shape = (length, batch_size)
    return {
        "values": generator.normal(size=(length + 1, batch_size)),
        "rewards": generator.normal(size=shape),
        "discounts": 0.9 * (generator.random(shape) > 0.15),
        "log_rhos": generator.normal(size=shape),
        "valid": generator.random(shape) > 0.2,
    }


def softmax(logits):
    exponentials = np.exp(logits - np.max(logits, axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def traced_returns(q_taken, values, rewards, discounts, traces, valid):
    """G_s = Q_s + Σ_t (Π_{i=s}^{t-1} γ_i c_{i+1}) (r_t + γ_t V_{t+1} − Q_t)"""
    targets = np.array(q_taken, np.float64)
    for s in range(len(rewards)):
        for t in range(s, segment_end(valid, s)):
            error = rewards[t] + discounts[t] * values[t + 1] - q_taken[t]
            targets[s] += np.prod(discounts[s:t]) * np.prod(traces[s + 1 : t + 1]) * error
    return targets


def batched_returns(*arrays):
    """`traced_returns` for arrays of shape [T, B]."""
    return np.stack([traced_returns(*(a[:, b] for a in arrays)) for b in range(arrays[0].shape[1])], axis=1)


def nearest_allowed(g, k, delta):
    """The trust region's quadratic programme for one state, by a general constrained solver."""
    result = optimize.minimize(
        lambda z: 0.5 * np.sum((z - g) ** 2),
        np.zeros_like(g),
        jac=lambda z: z - g,
        constraints=optimize.LinearConstraint(k, ub=delta),
        method="SLSQP",
        tol=1e-12,
    )
    return result.x


def td_error_sum(values, rewards, discounts, log_rhos, lambdas, valid, n):
    """G_s = V(x_s) + Σ_t (Π_{i=s}^{t-1} γ_i λ_{i+1}) ρ_{s:t} δ_t"""
    targets = np.array(values[:-1], np.float64)
    for s in range(len(rewards)):
        for t in range(s, segment_end(valid, s))[:n]:
            delta = rewards[t] + discounts[t] * values[t + 1] - values[t]
            trace = np.prod(discounts[s:t]) * np.prod(lambdas[s + 1 : t + 1])
            targets[s] += trace * np.exp(np.sum(log_rhos[s : t + 1])) * delta
    return targets


def importance_sampled(values, rewards, discounts, log_rhos, valid, n, whole):
    """Each reward is weighed by the ρ of every action in the return, or only of those up to its own."""
    targets = np.zeros(len(rewards))
    for s in range(len(rewards)):
        ending = next((t + 1 for t in range(s, len(rewards)) if not discounts[t]), len(rewards))
        end = min(segment_end(valid, s), ending, s + (n or len(rewards)))
        for t in range(s, end):
            weight = np.exp(np.sum(log_rhos[s : end if whole else t + 1]))
            targets[s] += weight * np.prod(discounts[s:t]) * rewards[t]
        targets[s] += np.exp(np.sum(log_rhos[s:end])) * np.prod(discounts[s:end]) * values[end]
    return targets
