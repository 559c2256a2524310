"""Atari games on ALE's C++ vector environment, which preprocesses frames and releases the GIL."""

import functools
import re
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from ale_py import Action
from ale_py.vector_env import AtariVectorEnv

from rl_core.environments.atari.frames import SCREEN, FrameStacks, ResizingGames, stack_shape, suits_tiles
from rl_core.environments.atari.ram import ROOM_ADDRESSES, AtariProcesses
from rl_core.environments.batch import Outcome
from rl_core.environments.extras import extras_for
from rl_core.environments.specs import DiscreteActions, EnvironmentSpec, ObservationSpec
from rl_core.errors import RunError
from rl_core.settings.training import ATARI_FRAME_CAP, EnvironmentSettings

_ACTION_REPEAT, _FULL_ACTION_COUNT = 4, 18
# Our resize has a fixed cost for each call, and only ALE's can use several threads.
_LEAST_GAMES_TO_RESIZE = 4
_GAME_ID = re.compile(r"(?:ALE/)?(\w+?)(?:(?:NoFrameskip|Deterministic)?-v[045])?", re.IGNORECASE)


@functools.cache
def atari_games() -> dict[str, str]:
    """Maps each ROM's name, such as `space_invaders`, to its id, `ALE/SpaceInvaders-v5`."""
    return {spec.kwargs["game"]: spec.id for spec in gymnasium.registry.values() if spec.namespace == "ALE"}


def find_game(env: str) -> str | None:
    """Returns the ROM that `env` names in any of its spellings, or None if it is no Atari game."""
    registered = gymnasium.registry.get(env)
    if registered is not None and not str(registered.entry_point).startswith("ale_py"):
        return None
    match = _GAME_ID.fullmatch(env)
    wanted = match[1].replace("_", "").lower() if match else None
    return next((game for game in atari_games() if game.replace("_", "") == wanted), None)


def _full_action_indices(legal: list[Action]) -> np.ndarray:
    """Maps each of the 18 actions to one of a game's legal ones. A game with no button ignores it."""
    names = [action.name for action in legal]
    wanted = [Action(value).name for value in range(_FULL_ACTION_COUNT)]
    return np.array([names.index(n if n in names else n.removesuffix("FIRE") or "NOOP") for n in wanted])


class AtariSimulator:
    """The `Simulator` of one Atari game, under the protocol that the settings give."""

    frames_per_second = 60 / _ACTION_REPEAT
    _games: Any

    def __init__(
        self, game: str, settings: EnvironmentSettings, size: int, threads: int, render: bool, read_ram: bool
    ) -> None:
        time_limit = settings.max_episode_frames or ATARI_FRAME_CAP
        protocol: dict[str, Any] = {
            "frameskip": _ACTION_REPEAT,
            "max_num_frames_per_episode": time_limit,
            "repeat_action_probability": settings.sticky_actions,
            "full_action_space": settings.full_action_space,
            "noop_max": settings.max_noops + 1,  # ALE's bound is exclusive.
            "use_fire_reset": settings.fire_on_reset,
        }
        # ALE's own versions of these three hide the whole game's raw score.
        raw_score = {"reward_clipping": False, "episodic_life": False, "life_loss_info": False}
        make: Callable[..., Any] = functools.partial(
            AtariVectorEnv, game, **protocol, **raw_score, stack_num=1
        )
        whole_screens = functools.partial(make, img_height=SCREEN[0], img_width=SCREEN[1])
        if read_ram and game in ROOM_ADDRESSES:
            self._games = AtariProcesses(game, size, min(size, threads), **protocol)
            legal = make(1).ale.get_action_set()
        else:
            if threads == 1 and size >= _LEAST_GAMES_TO_RESIZE and suits_tiles(game):
                self._games = ResizingGames(whole_screens(size, num_threads=1))
            else:
                self._games = make(size, num_threads=min(size, threads))
            legal = self._games.ale.get_action_set()
        # The vector environment cannot render, so a twin of the first game plays along in colour.
        self._twin = whole_screens(1, grayscale=False) if render else None
        self._terminal_on_life_loss = settings.terminal_on_life_loss
        self._indices = _full_action_indices(legal) if settings.full_action_space else np.arange(len(legal))
        self._action_count = len(self._indices)
        self.size = size
        actions = DiscreteActions(self._action_count)
        halves = bool(settings.halve_frames)
        observation = ObservationSpec(
            stack_shape(halves), np.dtype(np.uint8), is_pixels=True, is_frame_stack=True, is_halved=halves
        )
        self.spec = EnvironmentSpec(
            atari_games()[game],
            observation,
            actions,
            _ACTION_REPEAT,
            time_limit,
            extras=extras_for(settings),
        )

    def reset(self, seed: int) -> np.ndarray:
        frames, info = self._games.reset(seed=seed)
        self._stacks = FrameStacks(self.size, self.spec.observation.is_halved)
        self._read_info(info)
        if self._twin is not None:
            self._picture = self._twin.reset(seed=seed)[0]
        return self._stacks.push(frames)

    def step(self, actions: np.ndarray) -> Outcome:
        if actions.min() < 0 or actions.max() >= self._action_count:  # ALE would hang.
            raise RunError(f"{self.spec.name} has actions 0 to {self._action_count - 1}, but got {actions}.")
        actions = self._indices[actions]
        frames, reward, terminated, truncated, info = self._games.step(actions)
        observation = self._stacks.push(frames, terminated | truncated)
        life_lost = (info["lives"] < self._lives) & self._terminal_on_life_loss
        self._read_info(info)
        if self._twin is not None:
            self._picture = self._twin.step(actions[:1])[0]
        return Outcome(observation, reward, terminated, truncated, life_lost)

    def render(self) -> np.ndarray:
        return self._picture[0, -1]

    def close(self) -> None:
        if isinstance(self._games, AtariProcesses):
            self._games.close()
        # ALE's worker threads end when the object is dropped, not when it is closed.
        self._games = self._twin = None

    def _read_info(self, info: dict[str, np.ndarray]) -> None:
        self._lives = info["lives"]
        self.extras = {extra.name: extra.read_batched(info, self.size) for extra in self.spec.extras}
