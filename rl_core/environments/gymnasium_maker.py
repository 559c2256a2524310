"""Makes one Gymnasium environment, with its arguments, time limit, wrappers and mask."""

import dataclasses
import importlib
import inspect
import json
from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

import rl_core.environments.bit_flipping
import rl_core.environments.key_door_rooms  # noqa: F401 (registers it)
from rl_core.environments.atari.simulator import atari_games
from rl_core.environments.masks import MaskInObservation
from rl_core.environments.observation_specs import MASK_KEY
from rl_core.errors import InputError, suggestion
from rl_core.settings.fields import listed
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.imports import install_command, is_installed
from rl_core.system.plugins import Factory, find_factory, is_from_script

_EXTRAS_BY_WORD = {"MuJoCo": "mujoco", "Box2D": "box2d"}
# These are registered only once their package is imported.
_MINIGRID_PREFIXES = ("MiniGrid-", "BabyAI-")


def id_or_factory(env: str) -> str | Factory:
    """Returns the id, class or function that `--env` names, once its module is imported."""
    if env.startswith(_MINIGRID_PREFIXES) and env not in gymnasium.registry:
        if not is_installed("minigrid"):
            raise InputError(f"--env={env} needs MiniGrid, an extra. Run: {install_command('minigrid')}")
        importlib.import_module("minigrid")
    if ":" not in env:
        return env
    return find_factory(env, "env") or env.partition(":")[2]


def wrapper_chain(env: gymnasium.Env) -> Iterator[gymnasium.Wrapper]:
    """Yields the wrappers around an environment, from the outside in."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


class GymnasiumMaker:
    """Makes a new environment at each call. With cloudpickle, it does so in another process too."""

    def __init__(self, settings: EnvironmentSettings, render: bool = False) -> None:
        self._settings, self._render = settings, render
        self._source = source = id_or_factory(settings.env)
        if is_from_script(settings.env) and isinstance(source, str) and source not in gymnasium.registry:
            raise InputError(
                f"The environment {settings.env} was defined in the program that trained. Put it in a module "
                "and pass --env=module:Name, or in Python pass it as env."
            )
        self._wrappers = {name: _find_wrapper(name) for name in listed(settings.wrappers)}

    def __call__(self) -> gymnasium.Env:
        settings = self._settings
        env = self._bare()
        for name in listed(settings.wrappers):
            try:
                inspect.signature(self._wrappers[name]).bind(env)
            except TypeError as error:
                raise InputError(
                    f"The wrapper {name} must need nothing but the environment ({error}). Name a function "
                    "that takes the environment and returns it wrapped."
                ) from None
            if not isinstance(env := self._wrappers[name](env), gymnasium.Env):
                raise InputError(f"The wrapper {name} must return a gymnasium.Env, not {type(env).__name__}.")
        has_mask = (
            isinstance(space := env.observation_space, gymnasium.spaces.Dict) and MASK_KEY in space.spaces
        )
        return MaskInObservation(env, settings.env) if settings.action_masks and not has_mask else env

    def __getstate__(self) -> dict[str, Any]:
        """Takes the id's registration along, since the program that made it does not run in a worker."""
        registered = gymnasium.registry.get(self._source) if isinstance(self._source, str) else None
        if registered and isinstance(registered.entry_point, str):
            creator: Any = load_env_creator(registered.entry_point)
            registered = dataclasses.replace(registered, entry_point=creator)
        return vars(self) | {"registered": registered}

    def __setstate__(self, state: dict[str, Any]) -> None:
        registered: EnvSpec | None = state.pop("registered")
        vars(self).update(state)
        if registered:
            gymnasium.registry[registered.id] = registered
        elif isinstance(self._source, str):
            id_or_factory(self._settings.env)

    def _bare(self) -> gymnasium.Env:
        settings, source = self._settings, self._source
        given = json.loads(settings.env_kwargs)
        offered: dict[str, Any] = {"render_mode": "rgb_array"} if self._render else {}
        try:
            if not isinstance(source, str):
                return self._from_factory(source, given, offered)
            limit = {"max_episode_steps": settings.max_episode_frames} if settings.max_episode_frames else {}
            return gymnasium.make(source, **{"disable_env_checker": True} | given | limit | offered)
        except gymnasium.error.UnregisteredEnv as error:
            raise InputError(
                f"--env={settings.env} is neither a registered Gymnasium id nor an Atari game."
                + suggestion(settings.env.rpartition(":")[2], [*gymnasium.registry, *atari_games()])
                + " For your own environment, pass --env=module:Id, where the module registers Id."
            ) from error
        except (gymnasium.error.Error, ImportError) as error:
            reason = str(error)
            for word, extra in _EXTRAS_BY_WORD.items():
                if isinstance(error, gymnasium.error.DependencyNotInstalled) and word in reason:
                    reason = f"{word} is an extra. Run: {install_command(extra)}"
            raise InputError(f"--env={settings.env} cannot be made: {reason}") from error
        except TypeError as error:
            if not any(f"keyword argument '{name}'" in str(error) for name in given):
                raise
            raise InputError(f"--env_kwargs do not suit {settings.env}: {error}. Correct them.") from None

    def _from_factory(
        self, factory: Factory, given: dict[str, Any], offered: dict[str, Any]
    ) -> gymnasium.Env:
        settings, signature = self._settings, inspect.signature(factory)
        arguments = given | {name: value for name, value in offered.items() if name in signature.parameters}
        needed = (
            f"--env={settings.env} must need no arguments but --env_kwargs, and return a new gymnasium.Env"
        )
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise InputError(f"{needed} ({error}). Correct those, or wrap it in a function.") from error
        env = factory(**arguments)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{needed}, but it returned {type(env).__name__}.")
        limit = settings.max_episode_frames
        return gymnasium.wrappers.TimeLimit(env, limit) if limit else env


def _find_wrapper(name: str) -> Factory:
    if ":" in name and (wrapper := find_factory(name, "wrappers")):
        return wrapper
    if is_from_script(name):
        raise InputError(
            f"The wrapper {name} was defined in the program that trained. Put it in a module, or in Python "
            "pass it again in wrappers."
        )
    raise InputError(
        f"--wrappers lists {name}, which is no class or function. Write each as module:Name, such as "
        "gymnasium.wrappers:FlattenObservation."
    )
