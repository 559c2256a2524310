"""Makes the environments that `--env` names."""

import contextlib
import dataclasses

import gymnasium

from rl_core.environments import envpool_simulator
from rl_core.environments.atari.simulator import AtariSimulator, find_game
from rl_core.environments.batch import EnvironmentBatch, Simulator
from rl_core.environments.gymnasium_maker import GymnasiumMaker, id_or_factory
from rl_core.environments.gymnasium_simulator import GymnasiumSimulator
from rl_core.environments.multi_task import ATARI57, MultiTaskSimulator, task_names
from rl_core.environments.processes import ProcessSimulator
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.watchdog import WatchedCall


def make_environments(
    settings: EnvironmentSettings,
    size: int,
    seed: int,
    threads: int = 1,
    render: bool = False,
    rooms: bool = False,
    processes: int = 0,
) -> EnvironmentBatch:
    """Makes `size` environments, seeded `seed`, `seed + 1` and so on, split evenly among the tasks.

    Only Atari and EnvPool use `threads`, and only environments written in Python use `processes`. `rooms`
    reads the room from RAM in the Atari games that have rooms.
    """
    with WatchedCall(settings.env, is_start=True), contextlib.ExitStack() as on_failure:
        simulator = _make_simulator(settings, size, threads, render, rooms, processes)
        on_failure.callback(simulator.close)
        environments = EnvironmentBatch(simulator, seed)
        on_failure.pop_all()
    return environments


def describe_environment(settings: EnvironmentSettings) -> EnvironmentSpec:
    """Makes the environment to see its spaces, and refuses it if it cannot be trained on."""
    # Only a second call shows whether a factory makes a new one each time.
    tasks = task_names(settings.env)
    size = len(tasks) * (1 if all(isinstance(id_or_factory(task), str) for task in tasks) else 2)
    with (
        WatchedCall(settings.env, is_start=True),
        contextlib.closing(_make_simulator(settings, size)) as simulator,
    ):
        return simulator.spec


def atari_game(env: str) -> str | None:
    """Returns the ROM that `--env` names, or None if it is no Atari game."""
    source = id_or_factory(env)
    return find_game(source) if isinstance(source, str) else None


def is_written_in_python(env: str) -> bool:
    """Returns whether any environment that `--env` names is stepped in Python, and so holds the GIL."""
    return not all(task.startswith(envpool_simulator.PREFIX) or atari_game(task) for task in task_names(env))


def make_gymnasium_env(settings: EnvironmentSettings, render: bool = False) -> gymnasium.Env:
    """Makes one Gymnasium environment from the id, class or function that `--env` names."""
    return GymnasiumMaker(settings, render)()


def _make_simulator(
    settings: EnvironmentSettings,
    size: int,
    threads: int = 1,
    render: bool = False,
    rooms: bool = False,
    processes: int = 0,
) -> Simulator:
    tasks = task_names(settings.env)
    if len(tasks) == 1:
        return _make_one_task(settings, size, threads, render, rooms, processes)
    simulators = []
    with contextlib.ExitStack() as on_failure:
        for index, task in enumerate(tasks[:size]):
            # One policy head serves all games, so an action must mean the same in each.
            own = dataclasses.replace(settings, env=task, full_action_space=True)
            share = len(range(index, size, len(tasks)))
            simulators.append(_make_one_task(own, share, threads, render, False, processes))
            on_failure.callback(simulators[-1].close)
        together = MultiTaskSimulator(simulators, is_atari57=settings.env.lower() == ATARI57)
        on_failure.pop_all()
    return together


def _make_one_task(
    settings: EnvironmentSettings, size: int, threads: int, render: bool, rooms: bool, processes: int
) -> Simulator:
    if settings.env.startswith(envpool_simulator.PREFIX):
        _require_unset(settings, "in EnvPool", "wrappers", "action_masks")
        return envpool_simulator.EnvPoolSimulator(settings, size, threads, render)
    if game := atari_game(settings.env):
        _require_unset(settings, "in ALE's own vector environment", "env_kwargs", "wrappers", "action_masks")
        return AtariSimulator(game, settings, size, threads, render, rooms)
    make = GymnasiumMaker(settings, render)
    if processes and not render:
        return ProcessSimulator(make, settings, size, processes)
    return GymnasiumSimulator(make, settings, size, render)


def _require_unset(settings: EnvironmentSettings, place: str, *names: str) -> None:
    for name in names:
        if getattr(settings, name) != getattr(EnvironmentSettings, name):
            raise InputError(
                f"{settings.env} runs {place}, which cannot take --{name}. Leave it out, or pass "
                "--env=module:function, where the function makes a Gymnasium environment."
            )
