"""Any Gymnasium environment, stepped in Python.

Gymnasium's own vector environment spends about as long merging infos as a small task spends on a step.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from rl_core.environments.batch import Outcome
from rl_core.environments.specs import spec_from_spaces
from rl_core.errors import InputError, RunError
from rl_core.settings.training import EnvironmentSettings


class GymnasiumSimulator:
    """A `Simulator` that steps Gymnasium environments in turn, and checks what they return."""

    def __init__(
        self, make: Callable[[], gymnasium.Env], settings: EnvironmentSettings, size: int, render: bool
    ) -> None:
        self.size, self._name = size, settings.env
        self._envs: list[gymnasium.Env] = []
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            with self._wrap_environment_errors():
                self._envs.extend(make() for _ in range(size))
            first = self._envs[0]
            self.frames_per_second = first.metadata.get("render_fps") or 30
            time_limit = settings.max_episode_frames or getattr(first.spec, "max_episode_steps", None)
            self.spec = spec_from_spaces(self._name, first.observation_space, first.action_space, time_limit)
            can_render = "rgb_array" in first.metadata.get("render_modes", ())
            if render and not (can_render and first.render_mode == "rgb_array"):
                raise InputError(
                    f"{self._name} cannot be made with render_mode='rgb_array'. Leave out --video."
                )
            if len({id(env.unwrapped) for env in self._envs}) < size:
                raise InputError(f"{self._name} returns one environment twice. Make a new one at each call.")
            on_failure.pop_all()

    def reset(self, seed: int) -> np.ndarray:
        with self._wrap_environment_errors():
            rows = [_start(env, seed + index) for index, env in enumerate(self._envs)]
            return self._outcome(rows).observation

    def step(self, actions: np.ndarray) -> Outcome:
        with self._wrap_environment_errors():
            turns = zip(self._envs, actions, self._has_ended, strict=True)
            return self._outcome([_start(env) if ended else env.step(action) for env, action, ended in turns])

    def render(self) -> np.ndarray:
        with self._wrap_environment_errors():
            return np.asarray(self._envs[0].render())

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _outcome(self, rows: Sequence[tuple[Any, ...]]) -> Outcome:
        observations, rewards, terminated, truncated, infos = zip(*rows, strict=True)
        outcome = Outcome(
            self._checked(observations),
            self._scalars(rewards, np.float64, "reward"),
            self._scalars(terminated, bool, "terminated flag"),
            self._scalars(truncated, bool, "truncated flag"),
        )
        if not np.abs(outcome.reward).max() <= np.finfo(np.float32).max:
            raise RunError(f"{self._name} returned a reward that is NaN or infinite.")
        self._has_ended: list[bool] = (outcome.terminated | outcome.truncated).tolist()
        self.extras = {extra.name: extra.read(infos) for extra in self.spec.extras}
        return outcome

    def _scalars(self, values: Sequence[Any], dtype: type, role: str) -> np.ndarray:
        with contextlib.suppress(ValueError):
            return np.array(values, dtype).reshape(self.size)
        # Arrays of one element may be mixed with plain numbers, as after a reset.
        if any(np.size(value) != 1 for value in values):
            raise RunError(f"{self._name} returned a {role} that is not one number.")
        return np.array([np.ravel(value)[0] for value in values], dtype)

    def _checked(self, observations: Sequence[Any]) -> np.ndarray:
        spec = self.spec.observation
        for shape in {np.shape(observation) for observation in observations} - {spec.shape}:
            raise RunError(
                f"{self._name} returned an observation of shape {shape}, but its space has {spec.shape}."
            )
        batch = np.array(observations, np.float32 if spec.dtype.kind == "f" else None)
        if batch.dtype.kind == "f" and not np.isfinite(batch).all():
            raise RunError(f"{self._name} returned an observation that is NaN or infinite.")
        if (values := spec.categories) and not values.start <= batch.min() <= batch.max() < values.stop:
            raise RunError(f"{self._name} returned an observation outside {values[0]} to {values[-1]}.")
        return batch.astype(spec.dtype, casting="same_kind", copy=False)

    @contextlib.contextmanager
    def _wrap_environment_errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, RunError):
            raise
        except (Exception, SystemExit) as error:
            raise RunError(f"{self._name} failed with {type(error).__name__}: {error}") from error


def _start(env: gymnasium.Env, seed: int | None = None) -> tuple[Any, ...]:
    observation, info = env.reset(seed=seed)
    return observation, 0.0, False, False, info
