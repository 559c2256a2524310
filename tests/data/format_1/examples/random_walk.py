"""Draws the 19-state random walk figure (Sutton and Barto, 2018, Figure 12.3).

python examples/random_walk.py random_walk.png
"""

import argparse
import functools

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure

from impala_tf import returns

STATES, EPISODES = 19, 10
TRUE_VALUES = np.linspace(-1, 1, STATES + 2)[1:-1]
STEP_SIZES = np.linspace(0, 1, 21, dtype=np.float32)
LAMBDAS = (0, 0.4, 0.8, 0.9, 0.95, 1)


def walk(generator, runs):
    """One episode for each run and step size. States 0 and 20 are the ends, where a finished walk stays."""
    rows = [np.full(runs, STATES // 2 + 1)]
    while (going := rows[-1] % (STATES + 1) != 0).any():
        rows.append(rows[-1] + going * generator.choice([-1, 1], runs))
    states = np.tile(rows, len(STEP_SIZES))
    inside = states % (STATES + 1) != 0
    rewards = np.sign(states[1:] - 1) * (inside[:-1] & ~inside[1:])
    return states, np.float32(rewards), np.float32(inside[1:]), inside[:-1]


def offline(estimator, table, states, rewards, discounts, valid, step_sizes):
    """Targets come from the values at the episode's start, and are applied in order at its end."""
    columns = np.arange(len(table))
    targets = estimator(table[columns, states], rewards, discounts, valid=valid).numpy()
    for state, target, acted in zip(states[:-1], targets, valid, strict=True):
        table[columns, state] += acted * step_sizes * (target - table[columns, state])
    return table


@tf.function(reduce_retracing=True, autograph=False)
def compiled_td_lambda(table, states, rewards, discounts, lambda_, step_sizes, valid):
    def look_up(table, state):
        return returns.linear_values(table, tf.one_hot(state, STATES + 2))

    return returns.td_lambda(table, states, rewards, discounts, lambda_, step_sizes, None, valid, look_up)[0]


def online(lambda_, table, states, rewards, discounts, valid, step_sizes):
    return compiled_td_lambda(
        table, states, rewards, discounts, tf.constant(lambda_, tf.float32), step_sizes, valid
    ).numpy()


def errors(learn, walks, runs):
    """The root mean square error over the states, averaged over episodes and runs, for each step size."""
    table, total = np.zeros((len(STEP_SIZES) * runs, STATES + 2), np.float32), 0
    for episode in walks:
        table = learn(table, *episode, np.repeat(STEP_SIZES, runs))
        with np.errstate(over="ignore", invalid="ignore"):  # TD(λ) diverges at large steps.
            total += np.sqrt(np.mean((table[:, 1:-1] - TRUE_VALUES) ** 2, axis=1))
    return total.reshape(-1, runs).mean(axis=1) / EPISODES


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output")
parser.add_argument("--runs", type=int, default=100)
arguments = parser.parse_args()
generator = np.random.default_rng(0)
walks = [walk(generator, arguments.runs) for _ in range(EPISODES)]
partial = functools.partial
panels = {
    "Offline n-step": {
        f"n = {n}": partial(offline, partial(returns.n_step_return, n=n)) for n in (1, 2, 4, 8, 16, 64)
    },
    "Offline λ-return": {
        f"λ = {x}": partial(
            offline,
            partial(tf.function(returns.lambda_return, reduce_retracing=True, autograph=False), lambda_=x),
        )
        for x in LAMBDAS
    },
    "TD(λ)": {f"λ = {x}": partial(online, x) for x in LAMBDAS},
}

figure = Figure((11, 4.2), layout="constrained")
figure.supylabel(f"RMS error over the first {EPISODES} episodes", fontsize="medium")
lowest = {}
for axes, (title, methods) in zip(figure.subplots(1, 3, sharey=True), panels.items(), strict=True):
    curves = {label: errors(learn, walks, arguments.runs) for label, learn in methods.items()}
    for label, curve in curves.items():
        axes.plot(STEP_SIZES, np.minimum(curve, 1), label=label)
    axes.set(title=title, xlabel="step size α", xlim=(0, 1), ylim=(0.24, 0.56))
    axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3)
    lowest[title] = min((np.nanmin(curve), label) for label, curve in curves.items())
figure.savefig(arguments.output, dpi=100)
print("; ".join(f"{title} is best at {label}, with {error:.3f}" for title, (error, label) in lowest.items()))
