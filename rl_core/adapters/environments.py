"""Gymnasium environments and Atari games as `PyEnvironment`s."""

from typing import Any

import gymnasium
import numpy as np
from tf_agents.environments import BatchedPyEnvironment, PyEnvironment
from tf_agents.trajectories import TimeStep, time_step

from rl_core.adapters.specs import action_array_spec, observation_array_spec, spec_of_space
from rl_core.environments.factory import atari_game, make_environments, make_gymnasium_env
from rl_core.environments.multi_task import task_names
from rl_core.errors import InputError
from rl_core.settings.fields import override
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.machine import allotted_cpus
from rl_core.system.plugins import Factory, named
from rl_core.system.seeds import Stream, derive_seed


def load_environment(
    env: str | Factory | gymnasium.Env,
    batch_size: int | None = None,
    *,
    seed: int = 0,
    render: bool = False,
    **protocol: Any,
) -> PyEnvironment:
    """Returns `env` as a TF-Agents `PyEnvironment`.

    Termination is LAST with discount 0, and a time limit LAST with discount 1. Rewards are raw.

    Args:
        env: a Gymnasium id, an Atari game, an environment, or a class or function that makes one.
        batch_size: the number of environments to step together. Default: one, with no batch axis.
        seed: of the first environment. The others count on from it.
        render: whether `render` is to give RGB pictures.
        protocol: environment settings, such as `max_episode_frames` and `sticky_actions`.
    """
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size={batch_size} must be at least 1, or None for no batch axis.")
    if isinstance(env, gymnasium.Env):
        if batch_size or protocol:
            raise InputError(
                "An environment is used as it is. For a batch or settings, pass its id or class."
            )
        return GymnasiumEnvironment(env, seed)
    with named(env, "env") as name:
        settings = override(EnvironmentSettings(), env=name, **protocol)
        if len(task_names(settings.env)) > 1:
            raise InputError(f"{name} lists several environments. Load each, and use BatchedPyEnvironment.")
        if atari_game(settings.env):
            return AtariEnvironment(settings, batch_size, seed, render)
        members = [
            GymnasiumEnvironment(make_gymnasium_env(settings, render), seed + index)
            for index in range(batch_size or 1)
        ]
    return BatchedPyEnvironment(members, multithreading=False) if batch_size else members[0]


class GymnasiumEnvironment(PyEnvironment):
    """Wraps one Gymnasium environment as a `PyEnvironment`."""

    def __init__(self, env: gymnasium.Env, seed: int | None = None) -> None:
        super().__init__(handle_auto_reset=True)
        self.env, self._next_seed = env, seed
        self._observation_spec = spec_of_space(env.observation_space, is_observation=True)
        self._action_spec = spec_of_space(env.action_space, is_observation=False)
        self._info: dict[str, Any] = {}

    def observation_spec(self) -> Any:
        return self._observation_spec

    def action_spec(self) -> Any:
        return self._action_spec

    def seed(self, seed: int) -> None:
        """Sets the seed of the next reset."""
        self._next_seed = seed

    def get_info(self) -> dict[str, Any]:
        return self._info

    def render(self, mode: str = "rgb_array") -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()

    def _reset(self) -> TimeStep:
        observation, self._info = self.env.reset(seed=self._next_seed)
        self._next_seed = None
        return self._time_step(time_step.StepType.FIRST, observation, reward=0, discount=1)

    def _step(self, action: Any) -> TimeStep:
        observation, reward, terminated, truncated, self._info = self.env.step(
            _conformed(self._action_spec, action, scalars=True)
        )
        step_type = time_step.StepType.LAST if terminated or truncated else time_step.StepType.MID
        return self._time_step(step_type, observation, reward, discount=not terminated)

    def _time_step(self, step_type: np.ndarray, observation: Any, reward: Any, discount: int) -> TimeStep:
        observation = _conformed(self._observation_spec, observation, scalars=False)
        return TimeStep(
            step_type, np.asarray(reward, np.float32), np.asarray(discount, np.float32), observation
        )


class AtariEnvironment(PyEnvironment):
    """Runs Atari games with training's preprocessing. A lost life is a MID step with discount 0."""

    def __init__(
        self, settings: EnvironmentSettings, batch_size: int | None, seed: int, render: bool
    ) -> None:
        super().__init__()
        self._batch_size, self._can_render = batch_size, render
        self._games = make_environments(settings, batch_size or 1, seed, allotted_cpus(), render)
        self._next_seed = seed

    @property
    def batched(self) -> bool:
        return self._batch_size is not None

    @property
    def batch_size(self) -> int | None:
        return self._batch_size

    def observation_spec(self) -> Any:
        return observation_array_spec(self._games.spec.observation)

    def action_spec(self) -> Any:
        return action_array_spec(self._games.spec.action)

    def seed(self, seed: int) -> None:
        """Sets the seed of the next reset."""
        self._next_seed = seed

    def render(self, mode: str = "rgb_array") -> np.ndarray:
        """Returns an RGB image of the first game."""
        if not self._can_render:
            raise InputError("Pass render=True to load_environment to get pictures.")
        return self._games.simulator.render()

    def close(self) -> None:
        self._games.close()

    def _reset(self) -> TimeStep:
        self._games.reset(self._next_seed)
        self._next_seed = derive_seed(self._next_seed, Stream.ENVIRONMENT)
        return self._time_step()

    def _step(self, action: Any) -> TimeStep:
        self._games.step(np.reshape(action, self._games.size))
        return self._time_step()

    def _time_step(self) -> TimeStep:
        step = self._games.current
        fields = (step.step_type, step.reward, step.discount, step.observation)
        return TimeStep(*(field if self.batched else field[0, ...] for field in fields))


def _conformed(spec: Any, value: Any, scalars: bool) -> Any:
    """Returns a copy of `value` in the spec's types, since some environments reuse their arrays.

    With `scalars`, a discrete value is no array, so that an environment can use it as a key.
    """
    if isinstance(spec, dict):
        return {name: _conformed(part, value[name], scalars) for name, part in spec.items()}
    if isinstance(spec, tuple):
        return tuple(_conformed(part, item, scalars) for part, item in zip(spec, value, strict=True))
    array = np.array(value, spec.dtype).reshape(spec.shape)
    return array[()] if scalars and array.dtype.kind == "i" else array
