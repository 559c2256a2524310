"""Any Gymnasium environment, stepped in Python."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from rl_core.environments.batch import Outcome
from rl_core.environments.rooms import rooms_in
from rl_core.environments.specs import spec_from_spaces
from rl_core.errors import InputError, RunError
from rl_core.settings.training import EnvironmentSettings


class GymnasiumSimulator:
    def __init__(
        self, make: Callable[[], gymnasium.Env], settings: EnvironmentSettings, size: int, render: bool
    ) -> None:
        self._envs: Any = gymnasium.vector.SyncVectorEnv(
            [make] * size, autoreset_mode=gymnasium.vector.AutoresetMode.NEXT_STEP
        )
        self.size = size
        self.frames_per_second = self._envs.metadata.get("render_fps") or 30
        time_limit = settings.max_episode_frames or getattr(
            self._envs.envs[0].spec, "max_episode_steps", None
        )
        try:
            self.spec = spec_from_spaces(
                settings.env, self._envs.single_observation_space, self._envs.single_action_space, time_limit
            )
            can_render = "rgb_array" in self._envs.metadata.get("render_modes", ())
            if render and not (can_render and self._envs.render_mode == "rgb_array"):
                raise InputError(
                    f"{settings.env} cannot be made with render_mode='rgb_array'. Leave out --video."
                )
            if len({id(env.unwrapped) for env in self._envs.envs}) < size:
                raise InputError(
                    f"{settings.env} returns one environment twice. Make a new one at each call."
                )
        except InputError:
            self.close()
            raise

    def reset(self, seed: int) -> np.ndarray:
        observation, info = self._envs.reset(seed=seed)
        self.rooms = rooms_in(info, self.size)
        return self._checked(observation)

    def step(self, actions: np.ndarray) -> Outcome:
        observation, reward, terminated, truncated, info = self._envs.step(actions)
        self.rooms = rooms_in(info, self.size)
        if not np.isfinite(reward).all():
            raise RunError(f"{self.spec.name} returned a reward that is NaN or infinite.")
        return Outcome(self._checked(observation), reward, terminated, truncated)

    def render(self) -> np.ndarray:
        return np.asarray(self._envs.envs[0].render())

    def close(self) -> None:
        self._envs.close()

    def _checked(self, observation: np.ndarray) -> np.ndarray:
        observation = observation.astype(self.spec.observation.dtype, copy=False)
        if observation.dtype.kind == "f" and not np.isfinite(observation).all():
            raise RunError(f"{self.spec.name} returned an observation that is NaN or infinite.")
        return observation
