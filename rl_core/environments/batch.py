"""A batch of environments that yields `Step`s, whatever runs underneath."""

from typing import NamedTuple, Protocol

import numpy as np

from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import DivergedError
from rl_core.system.watchdog import WatchedCall
from rl_core.trajectory import FIRST, LAST, MID, Step


class Outcome(NamedTuple):
    """What a simulator returns for one step. Each array has a row for each environment."""

    observation: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    life_lost: np.ndarray | bool = False


class Simulator(Protocol):
    """Steps a batch of environments, like a Gymnasium vector environment.

    It resets on the step after an episode ends, and ignores that step's action.
    """

    spec: EnvironmentSpec
    size: int
    frames_per_second: float

    @property
    def extras(self) -> dict[str, np.ndarray]:
        """The values of `spec.extras` that came with the newest observations."""

    def reset(self, seed: int) -> np.ndarray: ...

    def step(self, actions: np.ndarray) -> Outcome: ...

    def render(self) -> np.ndarray:
        """Returns an RGB image of the first environment."""

    def close(self) -> None: ...


class EnvironmentBatch:
    """Labels each row FIRST, MID or LAST, and keeps each episode's raw score and length."""

    def __init__(self, simulator: Simulator, seed: int) -> None:
        self.simulator = simulator
        self.spec = simulator.spec
        self.size = simulator.size
        self.task_ids = getattr(simulator, "task_ids", np.zeros(self.size, np.int32))
        self.reset(seed)

    def reset(self, seed: int) -> Step:
        size = self.size
        self.episode_return = np.zeros(size, np.float64)
        self.episode_length = np.zeros(size, np.int64)
        self.terminated = np.zeros(size, bool)
        self.current = Step(
            step_type=np.full(size, FIRST, np.int32),
            observation=self.simulator.reset(seed),
            prev_action=np.zeros((size, *self.spec.action.shape), self.spec.action.dtype),
            reward=np.zeros(size, np.float32),
            discount=np.ones(size, np.float32),
        )
        return self.current

    def step(self, actions: np.ndarray) -> Step:
        """Steps with actions as the policy draws them. Arrays returned earlier are never written to."""
        if actions.dtype.kind == "f" and not np.isfinite(actions).all():
            raise DivergedError("Training diverged: an action is not finite. Lower --learning_rate.")
        restarting = self.current.step_type == LAST
        with WatchedCall(self.spec.name):
            outcome = self.simulator.step(self.spec.action.to_environment(actions))
        self.terminated, ended = outcome.terminated, outcome.terminated | outcome.truncated
        self.episode_return = np.where(restarting, 0, self.episode_return + outcome.reward)
        self.episode_length = np.where(restarting, 0, self.episode_length + 1)
        self.current = Step(
            step_type=np.where(restarting, FIRST, np.where(ended, LAST, MID)).astype(np.int32),
            observation=outcome.observation,
            prev_action=actions,
            reward=outcome.reward.astype(np.float32),
            discount=(restarting | ~(outcome.terminated | outcome.life_lost)).astype(np.float32),
        )
        return self.current

    def close(self) -> None:
        self.simulator.close()
