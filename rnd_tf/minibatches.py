"""Draws PPO's minibatches by advantage, which section 6 of the thesis proposes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tree

from rl_core.ops.masking import standardised
from rl_core.trajectory import Step, Unroll, select_environments, to_transitions
from rnd_tf.losses import DrawnTargets, Targets
from rnd_tf.settings import PpoSettings


def draw_probabilities(sizes: np.ndarray) -> np.ndarray:
    """Returns p = ½/n + ½·s/Σs for the n `sizes` s, or 1/n if they are all 0."""
    sizes, uniform = sizes.astype(np.float64), np.full(sizes.shape, 1 / sizes.size)
    return (uniform + sizes / sizes.sum()) / 2 if sizes.any() else uniform


def importance_weights(probabilities: np.ndarray, correction: float) -> np.ndarray:
    """Returns w = (n·p)^−κ. At κ = 1 the weighted gradient is unbiased, and w ≤ 2."""
    return ((probabilities.size * probabilities) ** -correction).astype(np.float32)


def drawn_minibatches(
    unroll: Unroll, targets: Targets, settings: PpoSettings, generator: np.random.Generator
) -> Iterator[tuple[Unroll, DrawnTargets]]:
    """Yields minibatches for all epochs, drawn with replacement and more often where |A| is large.

    A recurrent network draws whole environments, by their mean |A|.
    """
    valid, is_recurrent = to_transitions(unroll).valid, unroll.initial_state.shape[1] > 0
    if settings.normalise_advantages:  # A minibatch is no fair sample to take the statistics from.
        targets = targets._replace(advantages=standardised(targets.advantages, valid))
    targets = tree.map_structure(np.asarray, targets)
    length, size = valid.shape
    sizes = np.abs(targets.advantages) * valid
    probabilities = draw_probabilities(sizes.mean(axis=0) if is_recurrent else sizes)
    weights = np.broadcast_to(importance_weights(probabilities, settings.minibatch_correction), valid.shape)
    everything = DrawnTargets(*targets, weights)
    for group in np.array_split(np.arange(size), settings.minibatches) * settings.epochs:
        places: tuple[Any, ...]
        if is_recurrent:
            places = np.s_[:, generator.choice(size, len(group), p=probabilities)]
            part = select_environments(unroll, places[1])
        else:
            places = np.divmod(
                generator.choice(valid.size, (length, len(group)), p=probabilities.ravel()), size
            )
            part = _scattered_rows(unroll, *places)
        yield part, tree.map_structure(lambda rows, places=places: rows[places], everything)


def _scattered_rows(unroll: Unroll, rows: np.ndarray, columns: np.ndarray) -> Unroll:
    """Returns an unroll whose transition [t, b] is the given one at [rows[t, b], columns[t, b]].

    Its rows do not follow one another, which a feed-forward network cannot tell.
    """
    # What describes a state is in the transition's own row, and what describes the action is in the next.
    states, results = np.concatenate([rows, rows[-1:]]), np.concatenate([rows[:1], rows]) + 1
    before = states, np.concatenate([columns, columns[-1:]])
    after = results, np.concatenate([columns[:1], columns])
    steps = unroll.steps
    return Unroll(
        Step(steps.step_type[before], steps.observation[before], *(field[after] for field in steps[2:])),
        unroll.behaviour[rows, columns],
        unroll.initial_state[columns[0]],
        unroll.episode_return[rows, columns],
        unroll.episode_length[rows, columns],
        extras={name: values[before] for name, values in unroll.extras.items()},
        env_id=unroll.env_id[columns[0]],
        task_id=unroll.task_id[columns[0]],
        policy_version=unroll.policy_version[columns[0]],
    )
