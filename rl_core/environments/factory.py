"""Makes the environments that `--env` names."""

import contextlib
import dataclasses
import functools
import inspect
from typing import Any

import gymnasium

import rl_core.environments.key_door_rooms  # noqa: F401 (registers it)
from rl_core.environments.atari.simulator import AtariSimulator, atari_games, find_game
from rl_core.environments.batch import EnvironmentBatch, Simulator
from rl_core.environments.gymnasium_simulator import GymnasiumSimulator
from rl_core.environments.multi_task import ATARI57, MultiTaskSimulator, task_names
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError, suggestion
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.imports import install_command
from rl_core.system.plugins import Factory, find_factory, is_from_script
from rl_core.system.watchdog import WatchedCall


def make_environments(
    settings: EnvironmentSettings,
    size: int,
    seed: int,
    threads: int = 1,
    render: bool = False,
    rooms: bool = False,
) -> EnvironmentBatch:
    """Makes `size` environments, seeded `seed`, `seed + 1` and so on, split evenly among the tasks.

    Only Atari uses `threads`, and `rooms`, which reads the room from RAM in the games that have rooms.
    """
    with WatchedCall(settings.env, is_start=True):
        return EnvironmentBatch(_make_simulator(settings, size, threads, render, rooms), seed)


def describe_environment(settings: EnvironmentSettings) -> EnvironmentSpec:
    """Makes the environment to see its spaces, and refuses it if it cannot be trained on."""
    # Only a second call shows whether a factory makes a new one each time.
    tasks = task_names(settings.env)
    size = len(tasks) * (1 if all(isinstance(_id_or_factory(task), str) for task in tasks) else 2)
    with (
        WatchedCall(settings.env, is_start=True),
        contextlib.closing(
            _make_simulator(settings, size, threads=1, render=False, rooms=False)
        ) as simulator,
    ):
        return simulator.spec


def atari_game(env: str) -> str | None:
    """Returns the ROM that `--env` names, or None if it is no Atari game."""
    source = _id_or_factory(env)
    return find_game(source) if isinstance(source, str) else None


def make_gymnasium_env(settings: EnvironmentSettings, render: bool = False) -> gymnasium.Env:
    """Makes one Gymnasium environment from the id, class or function that `--env` names."""
    source = _id_or_factory(settings.env)
    if is_from_script(settings.env) and isinstance(source, str) and source not in gymnasium.registry:
        raise InputError(
            f"The environment {settings.env} was defined in the program that trained. Put it in a module and "
            "pass --env=module:Name, or in Python pass it as env."
        )
    arguments: dict[str, Any] = {"render_mode": "rgb_array"} if render else {}
    try:
        if isinstance(source, str):
            return gymnasium.make(
                source, max_episode_steps=settings.max_episode_frames, disable_env_checker=True, **arguments
            )
        return _from_factory(source, settings, arguments)
    except gymnasium.error.UnregisteredEnv as error:
        raise InputError(
            f"--env={settings.env} is neither a registered Gymnasium id nor an Atari game."
            + suggestion(settings.env.rpartition(":")[2], [*gymnasium.registry, *atari_games()])
            + " For your own environment, pass --env=module:Id, where the module registers Id."
        ) from error
    except (gymnasium.error.Error, ImportError) as error:
        lacks_mujoco = isinstance(error, gymnasium.error.DependencyNotInstalled) and "MuJoCo" in str(error)
        reason = f"MuJoCo is an extra. Run: {install_command('mujoco')}" if lacks_mujoco else error
        raise InputError(f"--env={settings.env} cannot be made: {reason}") from error


def _make_simulator(
    settings: EnvironmentSettings, size: int, threads: int, render: bool, rooms: bool
) -> Simulator:
    tasks = task_names(settings.env)
    if len(tasks) == 1:
        return _make_one_task(settings, size, threads, render, rooms)
    simulators = []
    with contextlib.ExitStack() as on_failure:
        for index, task in enumerate(tasks[:size]):
            # One policy head serves all games, so an action must mean the same in each.
            own = dataclasses.replace(settings, env=task, full_action_space=True)
            simulators.append(
                _make_one_task(own, len(range(index, size, len(tasks))), threads, render, False)
            )
            on_failure.callback(simulators[-1].close)
        together = MultiTaskSimulator(simulators, is_atari57=settings.env.lower() == ATARI57)
        on_failure.pop_all()
    return together


def _make_one_task(
    settings: EnvironmentSettings, size: int, threads: int, render: bool, rooms: bool
) -> Simulator:
    if game := atari_game(settings.env):
        return AtariSimulator(game, settings, size, threads, render, rooms)
    return GymnasiumSimulator(functools.partial(make_gymnasium_env, settings, render), settings, size, render)


def _id_or_factory(env: str) -> str | Factory:
    if ":" not in env:
        return env
    return find_factory(env, "env") or env.partition(":")[2]


def _from_factory(factory: Factory, settings: EnvironmentSettings, offered: dict[str, Any]) -> gymnasium.Env:
    signature = inspect.signature(factory)
    arguments = {name: value for name, value in offered.items() if name in signature.parameters}
    needed = f"--env={settings.env} must need no arguments and return a new gymnasium.Env"
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"{needed} ({error}). Wrap it in a function that does.") from error
    env = factory(**arguments)
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{needed}, but it returned {type(env).__name__}.")
    limit = settings.max_episode_frames
    return gymnasium.wrappers.TimeLimit(env, limit) if limit else env
