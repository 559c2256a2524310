"""EnvPool's environments, which step in C++ threads and release the GIL."""

import dataclasses
import json
import warnings
from typing import Any

import numpy as np

from rl_core.environments import nests
from rl_core.environments.batch import Outcome
from rl_core.environments.conversion import as_rewards, blaming_environment
from rl_core.environments.extras import extras_for
from rl_core.environments.specs import spec_from_spaces
from rl_core.errors import InputError, suggestion
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.imports import install_command, is_installed

PREFIX = "envpool/"

_NO_LIMIT = 2**31 - 1
# EnvPool calls an episode truncated if it ends on its last step, even by failing or winning. In these
# families nothing else depends on the limit, so it gets a longer one and episodes are cut off here.
_FAMILIES_CUT_HERE = ("envpool.box2d", "envpool.classic_control", "envpool.mujoco.gym", "envpool.toy_text")


class EnvPoolSimulator:
    """The `Simulator` of `--env=envpool/ID`."""

    frames_per_second = 30.0

    def __init__(self, settings: EnvironmentSettings, size: int, threads: int, render: bool) -> None:
        if not is_installed("envpool"):
            raise InputError(
                f"--env={settings.env} needs EnvPool, an extra for Python 3.11 and later. "
                f"Run: {install_command('envpool')}"
            )
        import envpool

        self.size, self._name, self._id = size, settings.env, settings.env.removeprefix(PREFIX)
        if self._id not in (known := envpool.list_all_envs()):
            raise InputError(f"EnvPool has no {self._id}.{suggestion(self._id, known, PREFIX)}")
        options = json.loads(settings.env_kwargs)
        try:
            config = envpool.make_spec(self._id, **options).config
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"--env_kwargs do not suit {settings.env}: {error}. Correct them.") from None
        if config.max_num_players > 1:
            raise InputError(
                f"{settings.env} has several players, and these agents play alone. Choose another."
            )
        family = envpool.registration.registry.specs[self._id][0]
        skip = config.frame_skip if family == "envpool.atari" else 1
        limit = (
            -(-settings.max_episode_frames // skip)
            if settings.max_episode_frames
            else config.max_episode_steps
        )
        self._cut_at = limit if family in _FAMILIES_CUT_HERE else _NO_LIMIT
        options |= {"max_episode_steps": min(_NO_LIMIT, limit + (family in _FAMILIES_CUT_HERE))}
        options |= {"num_envs": size, "batch_size": size, "num_threads": min(size, threads)}
        self._options = options | ({"render_mode": "rgb_array"} if render else {})
        self._pool: Any = None
        described = envpool.make_spec(self._id, **options)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Its bounds are float64, and Gymnasium says so at length.
            spaces = described.gymnasium_observation_space, described.gymnasium_action_space
        spec = spec_from_spaces(settings.env, *spaces, None if limit == _NO_LIMIT else limit * skip)
        self.spec = dataclasses.replace(spec, frames_per_step=skip, extras=extras_for(settings))
        if self._id.startswith("MiniGrid-MultiRoom"):
            warning = (
                f"Warning: in EnvPool 1.2.5, walls cut off the goal in many layouts of {self._id}. "
                f"Use MiniGrid's own, with --env={self._id}."
            )
            self.spec = dataclasses.replace(self.spec, notes=(*spec.notes, warning))

    def reset(self, seed: int) -> np.ndarray:
        import envpool

        self.close()  # EnvPool takes its seeds only when it is made.
        with blaming_environment(self._name), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._pool = envpool.make_gymnasium(self._id, **self._options | {"seed": seed})
            return self._join([(np.arange(self.size), self._restart(np.arange(self.size)))]).observation

    def step(self, actions: np.ndarray) -> Outcome:
        with blaming_environment(self._name):
            going, cut = np.flatnonzero(~self._was_cut), np.flatnonzero(self._was_cut)
            parts = [(cut, self._restart(cut))] if len(cut) else []
            if len(going):
                parts.append((going, self._pool.step(actions[going], going.astype(np.int32))))
            return self._join(parts)

    def render(self) -> np.ndarray:
        with blaming_environment(self._name):
            return self._pool.render()[0]

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
        self._pool = None

    def _restart(self, indices: np.ndarray) -> tuple[Any, ...]:
        observation, info = self._pool.reset(indices.astype(np.int32))
        return observation, np.zeros(len(indices)), *np.zeros((2, len(indices)), bool), info

    def _join(self, parts: list[tuple[np.ndarray, tuple[Any, ...]]]) -> Outcome:
        """Puts the results of some environments' steps, and of the others' resets, in the batch's order."""
        order, seen = np.argsort(np.concatenate([indices for indices, _ in parts])), self.spec.observation

        def joined(arrays: Any) -> np.ndarray:
            return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)[order]

        observations, rewards, terminated, truncated, infos = zip(
            *(result for _, result in parts), strict=True
        )
        leaves = [
            joined([nests.pick(part, path) for part in observations]).astype(leaf.dtype, copy=False)
            for path, leaf in seen.all_leaves
        ]
        self.extras = {
            extra.name: joined([extra.read_batched(info, len(info["env_id"])) for info in infos])
            for extra in self.spec.extras
        }
        has_terminated = joined(terminated)
        self._was_cut = (joined([info["elapsed_step"] for info in infos]) >= self._cut_at) & ~has_terminated
        reward = as_rewards(self._name, joined(rewards))  # type: ignore[arg-type]
        return Outcome(seen.pack(leaves), reward, has_terminated, joined(truncated) | self._was_cut)
