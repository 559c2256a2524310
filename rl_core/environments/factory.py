"""Makes the environments that `--env` names."""

import contextlib

import gymnasium

import rl_core.environments.key_door_rooms  # noqa: F401 (registers it)
from rl_core.environments.atari import AtariSimulator, atari_games, find_game
from rl_core.environments.batch import EnvironmentBatch, Simulator
from rl_core.environments.gymnasium_simulator import GymnasiumSimulator
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError, suggestion
from rl_core.plugins import import_user_module
from rl_core.settings.training import EnvironmentSettings


def make_environments(
    settings: EnvironmentSettings,
    size: int,
    seed: int,
    threads: int = 1,
    render: bool = False,
    rooms: bool = False,
) -> EnvironmentBatch:
    """`size` environments, seeded `seed`, `seed + 1` and so on.

    Only Atari uses `threads`, and `rooms`, which reads the room from RAM in the games that have rooms.
    """
    return EnvironmentBatch(_make_simulator(settings, size, threads, render, rooms), seed)


def describe_environment(settings: EnvironmentSettings) -> EnvironmentSpec:
    """Makes one environment to see its spaces, and refuses it if it cannot be trained on."""
    with contextlib.closing(
        _make_simulator(settings, size=1, threads=1, render=False, rooms=False)
    ) as simulator:
        return simulator.spec


def _make_simulator(
    settings: EnvironmentSettings, size: int, threads: int, render: bool, rooms: bool
) -> Simulator:
    env_id = import_user_module(settings.env, "env")[1] if ":" in settings.env else settings.env
    if game := find_game(env_id):
        return AtariSimulator(game, settings, size, threads, render, rooms)
    try:
        return GymnasiumSimulator(env_id, settings, size, render)
    except gymnasium.error.UnregisteredEnv as error:
        raise InputError(
            f"--env={settings.env} is neither a registered Gymnasium id nor an Atari game."
            + suggestion(env_id, [*gymnasium.registry, *atari_games()])
            + " For your own environment, pass --env=module:Id, where the module registers Id."
        ) from error
    except (gymnasium.error.Error, ImportError) as error:
        lacks_mujoco = isinstance(error, gymnasium.error.DependencyNotInstalled) and "MuJoCo" in str(error)
        reason = 'MuJoCo is an extra. In the clone, run: pip install ".[mujoco]"' if lacks_mujoco else error
        raise InputError(f"--env={settings.env} cannot be made: {reason}") from error
