"""Reads the rules of a goal environment, which follows Gymnasium-Robotics' convention."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from rl_core.environments.conversion import blaming_environment
from rl_core.environments.factory import is_written_in_python, make_environments, make_gymnasium_env
from rl_core.environments.random_play import random_step
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError
from rl_core.settings.training import EnvironmentSettings
from rl_core.trajectory import FIRST

_KEYS = ("achieved_goal", "desired_goal")
_TRIAL_STEPS = 30

GoalFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps achieved and desired goals, [N, ...] each, to [N]."""


class Goals:
    """Computes the rewards and the ends of episodes that other goals would have brought."""

    def __init__(
        self, spec: EnvironmentSpec, settings: EnvironmentSettings, success_ends: bool | None
    ) -> None:
        """Checks the environment's `compute_reward` against a moment of real play.

        `success_ends` says whether reaching the goal ends an episode. None asks the environment.
        """
        self._spec, paths = spec, [leaf.path for leaf in spec.observation.leaves]
        if spec.tasks or not is_written_in_python(settings.env):
            raise self._refusal("is not one Gymnasium environment")
        if missing := [key for key in _KEYS if (key,) not in paths]:
            raise self._refusal(f"has no array called {' or '.join(missing)} in its observation")
        self._places = [paths.index((key,)) for key in _KEYS]
        self._env = make_gymnasium_env(settings)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._read_rules(settings, success_ends)
            on_failure.pop_all()

    def of(self, observations: np.ndarray) -> list[np.ndarray]:
        """Returns the achieved and the desired goals, as views of contiguous `observations`."""
        leaves = self._spec.observation.unpack(observations)
        return [leaves[place] for place in self._places]

    def rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        with blaming_environment(self._spec.name):
            return self._rewards(achieved, desired).astype(np.float32)

    def ends(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        """Returns whether each pair terminates its episode."""
        if self._ends:
            with blaming_environment(self._spec.name):
                return self._ends(achieved, desired).astype(bool)
        if not self._success_ends:
            return np.zeros(len(achieved), bool)
        return self.rewards(achieved, desired) >= self.rewards(desired, desired)

    def close(self) -> None:
        self._env.close()

    def _read_rules(self, settings: EnvironmentSettings, success_ends: bool | None) -> None:
        if not self._env.has_wrapper_attr("compute_reward"):
            raise self._refusal("has no compute_reward(achieved_goal, desired_goal, info)")
        observations, paid = self._play(settings)
        achieved, desired = self.of(observations)
        if achieved.shape != desired.shape:
            raise self._refusal("has goals of two shapes, so one cannot stand in for the other")
        self._success_ends = success_ends is not False
        is_asked = success_ends is None and self._env.has_wrapper_attr("compute_terminated")
        try:
            self._env.reset(seed=0)
            self._rewards = self._batched("compute_reward", achieved, desired)
            self._ends = self._batched("compute_terminated", achieved, desired) if is_asked else None
        except Exception as error:
            raise self._refusal(f"raised {error!r} when given two goals and an empty info") from error
        if not np.allclose(self.rewards(achieved, desired), paid, 1e-3, 1e-4):
            raise self._refusal("pays other rewards than its compute_reward gives, perhaps through a wrapper")
        self.ending = (
            "compute_terminated says where episodes end"
            if is_asked
            else f"success {'ends' if self._success_ends else 'does not end'} an episode"
            + " (a guess, which --success_ends_episode overrides)" * (success_ends is None)
        )

    def _play(self, settings: EnvironmentSettings) -> tuple[np.ndarray, np.ndarray]:
        """Returns observations of random play, and the rewards that came with them."""
        generator, steps = np.random.default_rng(0), []
        with contextlib.closing(make_environments(settings, 1, seed=0)) as environments:
            for _ in range(_TRIAL_STEPS):
                random_step(environments, generator)
                steps += [environments.current] * (environments.current.step_type.item() != FIRST)
        return np.concatenate([s.observation for s in steps]), np.concatenate([s.reward for s in steps])

    def _batched(self, name: str, achieved: np.ndarray, desired: np.ndarray) -> GoalFunction:
        """Returns that method for batches: as it is if it takes them, and else called for each row."""
        method: Callable[..., Any] = self._env.get_wrapper_attr(name)

        def by_row(*goals: np.ndarray) -> np.ndarray:
            return np.array([method(*pair, {}) for pair in zip(*goals, strict=True)], np.float64).ravel()

        # Half of the pairs are successes, so that the results differ.
        trial = np.concatenate([achieved, achieved]), np.concatenate([desired, achieved])
        expected = by_row(*trial)
        with contextlib.suppress(Exception):
            if np.shape(whole := method(*trial, {})) == expected.shape and np.allclose(whole, expected):
                return lambda *goals: np.asarray(method(*goals, {}))
        return by_row

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"--hindsight needs a goal environment, and {self._spec.name} {reason}. Follow the convention of "
            "Gymnasium-Robotics' GoalEnv, or leave --hindsight out."
        )
