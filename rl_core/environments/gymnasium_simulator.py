"""Any Gymnasium environment, stepped in Python.

Gymnasium's own vector environment spends about as long merging infos as a small task spends on a step.
"""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from rl_core.environments.batch import Outcome
from rl_core.environments.conversion import (
    as_observations,
    as_rewards,
    as_scalars,
    blaming_environment,
    first_row,
)
from rl_core.environments.extras import TRUE_RETURN, extras_for
from rl_core.environments.gymnasium_maker import wrapper_chain
from rl_core.environments.masks import require_some_allowed
from rl_core.environments.specs import EnvironmentSpec, spec_from_spaces
from rl_core.errors import InputError
from rl_core.settings.training import EnvironmentSettings

_NORMALISERS = {
    wrappers.NormalizeObservation: "--normalise_observations=running",
    wrappers.NormalizeReward: "--normalise_rewards",
}


class GymnasiumSimulator:
    """A `Simulator` that steps Gymnasium environments in turn, and checks what they return."""

    def __init__(
        self, make: Callable[[], gymnasium.Env], settings: EnvironmentSettings, size: int, render: bool
    ) -> None:
        self.size, self._name = size, settings.env
        self._envs: list[gymnasium.Env] = []
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            with blaming_environment(self._name):
                self._envs.extend(make() for _ in range(size))
            first = self._envs[0]
            self.frames_per_second = first.metadata.get("render_fps") or 30
            self.spec = _describe(first, settings)
            can_render = "rgb_array" in first.metadata.get("render_modes", ())
            if render and not (can_render and first.render_mode == "rgb_array"):
                raise InputError(
                    f"{self._name} cannot be made with render_mode='rgb_array'. Leave out --video."
                )
            if len({id(env.unwrapped) for env in self._envs}) < size:
                raise InputError(f"{self._name} returns one environment twice. Make a new one at each call.")
            on_failure.pop_all()

    def reset(self, seed: int) -> np.ndarray:
        with blaming_environment(self._name):
            rows = [self._start(env, seed + index) for index, env in enumerate(self._envs)]
            return self._outcome(rows).observation

    def step(self, actions: np.ndarray) -> Outcome:
        with blaming_environment(self._name):
            turns = zip(self._envs, actions, self._has_ended, strict=True)
            return self._outcome(
                [self._start(env) if ended else env.step(action) for env, action, ended in turns]
            )

    def render(self) -> np.ndarray:
        with blaming_environment(self._name):
            return np.asarray(self._envs[0].render())

    def close(self) -> None:
        for env in self._envs:
            try:
                env.close()
            except Exception as error:  # Such as one that closes a window which it never opened.
                warnings.warn(f"{self._name}'s close() raised {error!r}, which is ignored.", stacklevel=1)

    def _start(self, env: gymnasium.Env, seed: int | None = None) -> tuple[Any, ...]:
        return first_row(self._name, env.reset(seed=seed))

    def _outcome(self, rows: Sequence[tuple[Any, ...]]) -> Outcome:
        name, spec = self._name, self.spec
        observations, rewards, terminated, truncated, infos = zip(*rows, strict=True)
        outcome = Outcome(
            as_observations(name, spec.observation, observations),
            as_rewards(name, rewards),
            as_scalars(name, terminated, bool, "terminated flag"),
            as_scalars(name, truncated, bool, "truncated flag"),
        )
        has_ended = outcome.terminated | outcome.truncated
        if spec.observation.mask_leaves:
            require_some_allowed(name, spec.action, spec.observation.mask(outcome.observation)[~has_ended])
        self._has_ended: list[bool] = has_ended.tolist()
        self.extras = {extra.name: extra.read(infos) for extra in spec.extras}
        return outcome


def _describe(env: gymnasium.Env, settings: EnvironmentSettings) -> EnvironmentSpec:
    chain = list(wrapper_chain(env))
    limits = [wrapper._max_episode_steps for wrapper in chain if isinstance(wrapper, wrappers.TimeLimit)]
    limit = min(limits, default=getattr(env.spec, "max_episode_steps", None))
    spec = spec_from_spaces(settings.env, env.observation_space, env.action_space, limit)
    keeps_score = any(isinstance(wrapper, wrappers.RecordEpisodeStatistics) for wrapper in chain)
    return dataclasses.replace(
        spec,
        extras=extras_for(settings) + (TRUE_RETURN,) * keeps_score,
        notes=(*spec.notes, *_warnings(settings, chain, limit)),
    )


def _warnings(
    settings: EnvironmentSettings, chain: list[gymnasium.Wrapper], limit: int | None
) -> Iterator[str]:
    if limit and limit < (settings.max_episode_frames or 0):
        yield (
            f"Warning: {settings.env} has a time limit of {limit:,} inside it, which --max_episode_frames "
            "cannot raise. Raise it where that limit is set, as with max_episode_steps in gymnasium.make."
        )
    for kind, flag in _NORMALISERS.items():
        if any(isinstance(wrapper, kind) for wrapper in chain):
            yield (
                f"Warning: {kind.__name__} keeps statistics in each environment, which no checkpoint or "
                f"export holds, so evaluation will differ from training. Use {flag} in its place."
            )
