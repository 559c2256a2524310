"""Hindsight replay (Andrychowicz et al., 2017), in a form that suits Retrace's traces."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from acer_tf.settings import HindsightSettings
from rl_core.environments.goals import Goals
from rl_core.ops.distributions import SeedStream
from rl_core.ops.replicas import HOST
from rl_core.trajectory import LAST, Array, Step, Unroll, to_transitions

RELABELLED = "relabelled"
"""The key in `Unroll.extras` of the rows whose action was drawn under another goal."""


def marked(unroll: Unroll, relabelled: np.ndarray | None = None) -> Unroll:
    """Returns `unroll` with the rows [T+1, B] that are relabelled among its extras. By default none are."""
    rows = np.zeros(unroll.steps.reward.shape, bool) if relabelled is None else relabelled
    return unroll._replace(extras={**unroll.extras, RELABELLED: rows})


def episode_pieces(valid: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Yields the column, the first row and the last row of each stretch of one episode's transitions."""
    edges = np.argwhere(np.diff(valid.T, prepend=False, append=False)).tolist()
    for (column, first), (_, last) in zip(edges[::2], edges[1::2], strict=True):
        yield column, first, last


class Hindsight(tf.Module):
    """Replays pieces of episodes as if their goal had been a state that they reached."""

    def __init__(self, goals: Goals, settings: HindsightSettings, seed: int) -> None:
        super().__init__()
        self.goals, self._settings = goals, settings
        with tf.device(HOST):
            self.seeds = SeedStream(seed)

    def relabel(self, unroll: Unroll) -> Unroll:
        """Returns a copy in which some pieces have a new goal, with its rewards and its ending.

        A trace needs one goal, so a piece ends where that goal was reached. μ stays as it was recorded, since
        the actions were drawn under the old goal.
        """
        steps = Step(*(np.array(field, order="C") for field in unroll.steps))
        achieved, desired = self.goals.of(steps.observation)
        is_new = np.zeros(steps.reward.shape, bool)
        pieces = list(self._chosen_pieces(to_transitions(unroll).valid))
        for column, first, reached, last in pieces:
            desired[first : last + 1, column] = achieved[reached, column]
            is_new[first + 1 : reached + 1, column] = True
        succeeds, relabelled = np.zeros_like(is_new), np.zeros_like(is_new)
        if pieces:
            steps.reward[is_new] = self.goals.rewards(achieved[is_new], desired[is_new])
            succeeds[is_new] = self.goals.ends(achieved[is_new], desired[is_new])
        steps.discount[succeeds] = 0
        for column, first, reached, last in pieces:
            end = first + min([reached - first, *np.flatnonzero(succeeds[first : reached + 1, column])])
            steps.step_type[end : last + 1, column] = LAST  # No loss counts the transition from such a row.
            relabelled[first:end, column] = True
        return marked(unroll._replace(steps=steps), relabelled)

    def with_both_goals(self, observations: Array) -> np.ndarray:
        """Returns a copy in which every other row desires what it has achieved, for the input statistics.

        A real goal may never vary. Statistics of that alone would clip all the new goals to one value.
        """
        observations = np.array(observations, order="C")
        achieved, desired = self.goals.of(observations)
        desired[1::2] = achieved[1::2]
        return observations

    def _chosen_pieces(self, valid: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
        """Yields the pieces to relabel, each with the row whose achieved goal it gets before its last."""
        settings, generator = self._settings, np.random.default_rng(self.seeds.next().numpy())
        for column, first, last in episode_pieces(valid):
            if generator.random() < settings.hindsight_share:
                is_final = settings.hindsight_strategy == "final"
                yield column, first, last if is_final else int(generator.integers(first, last)) + 1, last
