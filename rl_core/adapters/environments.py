"""Gymnasium environments and Atari games as `PyEnvironment`s."""

from typing import Any

import gymnasium
import numpy as np
import tree
from tf_agents.environments import BatchedPyEnvironment, PyEnvironment
from tf_agents.trajectories import StepType, TimeStep

from rl_core.adapters.specs import action_array_spec, observation_array_spec, spec_of_space
from rl_core.environments import nests
from rl_core.environments.conversion import as_leaves, as_rewards, as_scalars, blaming_environment, first_row
from rl_core.environments.factory import is_written_in_python, make_environments, make_gymnasium_env
from rl_core.environments.multi_task import task_names
from rl_core.environments.specs import BoxActions, observation_spec
from rl_core.errors import InputError
from rl_core.settings.fields import override
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.machine import allotted_cpus
from rl_core.system.plugins import Factory, named, named_wrappers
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
        protocol: environment settings, such as `env_kwargs`, `wrappers` and `action_masks`.
    """
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size={batch_size} must be at least 1, or None for no batch axis.")
    if isinstance(env, gymnasium.Env):
        if batch_size or protocol:
            raise InputError(
                "An environment is used as it is. For a batch or settings, pass its id or class."
            )
        return GymnasiumEnvironment(env, seed)
    with named(env, "env") as name, named_wrappers(protocol) as protocol:
        settings = override(EnvironmentSettings(), env=name, **protocol)
        if len(task_names(settings.env)) > 1:
            raise InputError(f"{name} lists several environments. Load each, and use BatchedPyEnvironment.")
        if not is_written_in_python(settings.env):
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
        self._name, self._seen = type(env.unwrapped).__name__, observation_spec(env.observation_space)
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
        with blaming_environment(self._name):
            row = first_row(self._name, self.env.reset(seed=self._next_seed))
        self._next_seed = None
        return self._time_step(row, is_first=True)

    def _step(self, action: Any) -> TimeStep:
        action = _conformed(self.env.action_space, action)
        with blaming_environment(self._name):
            return self._time_step(self.env.step(action), is_first=False)

    def _time_step(self, row: tuple[Any, ...], is_first: bool) -> TimeStep:
        observation, reward, terminated, truncated, info = row
        self._info, name, leaves = info or {}, self._name, self._seen.all_leaves
        terminated, truncated = as_scalars(
            name, [terminated, truncated], bool, "terminated or truncated flag"
        )
        arrays = [as_leaves(name, leaf, [observation])[0, ...] for leaf in leaves]
        paths = [leaf.path for leaf in leaves]
        typed = [
            x.astype(nests.pick(self._observation_spec, path).dtype)
            for x, path in zip(arrays, paths, strict=True)
        ]
        return TimeStep(
            StepType.FIRST if is_first else StepType.LAST if terminated or truncated else StepType.MID,
            np.asarray(as_rewards(name, [reward])[0], np.float32),
            np.asarray(not terminated, np.float32),
            nests.build(paths, typed),
        )


class AtariEnvironment(PyEnvironment):
    """Runs EnvPool, or Atari with training's preprocessing. A lost life is a MID step with discount 0."""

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
        spec, size = self._games.spec.action, self._games.size
        if isinstance(spec, BoxActions):  # The batch takes actions in the policy's units.
            action = spec.from_environment(np.reshape(action, (size, -1)))
        self._games.step(np.reshape(action, (size, *spec.shape)))
        return self._time_step()

    def _time_step(self) -> TimeStep:
        step = self._games.current
        fields = (
            step.step_type,
            step.reward,
            step.discount,
            self._games.spec.observation.as_nest(step.observation),
        )
        return TimeStep(
            *(fields if self.batched else tree.map_structure(lambda field: field[0, ...], fields))
        )


def _conformed(space: gymnasium.Space, action: Any) -> Any:
    """Returns a copy of `action` in the space's types. A discrete one is no array, so it can be a key."""
    paths, leaves = zip(*nests.leaves_of(space), strict=True)
    arrays = [
        np.array(nests.pick(action, p), leaf.dtype).reshape(leaf.shape)
        for p, leaf in zip(paths, leaves, strict=True)
    ]
    return nests.build(paths, [array[()] if array.dtype.kind == "i" else array for array in arrays])
