"""Several environments, or tasks, stepped as one batch."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from rl_core.environments.atari.scores import reference_scores
from rl_core.environments.batch import Outcome, Simulator
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError

ATARI57 = "atari57"


def task_names(env: str) -> list[str]:
    """Returns the names of the environments that `--env` lists, with atari57 expanded."""
    names = [name.strip() for name in env.split(",")]
    if "" in names:
        raise InputError(f"--env={env} has an empty name. Separate environments with single commas.")
    return [task for name in names for task in (reference_scores() if name.lower() == ATARI57 else [name])]


class MultiTaskSimulator:
    """Joins one simulator for each task into a single batch.

    Every environment takes one step at each call, so no task gets ahead by being fast.
    """

    def __init__(self, simulators: Sequence[Simulator], is_atari57: bool = False) -> None:
        self._simulators, first = simulators, simulators[0]
        sizes, names = [simulator.size for simulator in simulators], [s.spec.name for s in simulators]
        for simulator in simulators:
            _require_same_spaces(first.spec, simulator.spec)
            if names.count(simulator.spec.name) > 1:
                raise InputError(f"--env lists {simulator.spec.name} twice. Name each environment once.")
        self.size, self.frames_per_second = sum(sizes), first.frames_per_second
        self.task_ids = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        self._starts = np.cumsum([0, *sizes[:-1]]).tolist()
        limits = {simulator.spec.time_limit for simulator in simulators}
        self.spec = dataclasses.replace(
            first.spec,
            name=ATARI57 if is_atari57 else ",".join(names),
            time_limit=limits.pop() if len(limits) == 1 else None,
            tasks=tuple(names),
            extras=tuple(e for e in first.spec.extras if all(e in s.spec.extras for s in simulators)),
            notes=tuple(dict.fromkeys(note for s in simulators for note in s.spec.notes)),
        )

    @property
    def extras(self) -> dict[str, np.ndarray]:
        parts = [simulator.extras for simulator in self._simulators]
        return {e.name: np.concatenate([part[e.name] for part in parts]) for e in self.spec.extras}

    def reset(self, seed: int) -> np.ndarray:
        pairs = zip(self._simulators, self._starts, strict=True)
        return np.concatenate([simulator.reset(seed + start) for simulator, start in pairs])

    def step(self, actions: np.ndarray) -> Outcome:
        pairs = zip(self._simulators, np.split(actions, self._starts[1:]), strict=True)
        outcomes = [simulator.step(share) for simulator, share in pairs]
        lives = [np.broadcast_to(outcome.life_lost, outcome.reward.shape) for outcome in outcomes]
        *fields, _ = zip(*outcomes, strict=True)
        return Outcome(*map(np.concatenate, [*fields, lives]))

    def render(self) -> np.ndarray:
        return self._simulators[0].render()

    def close(self) -> None:
        for simulator in self._simulators:
            simulator.close()


def _require_same_spaces(first: EnvironmentSpec, other: EnvironmentSpec) -> None:
    for role in ("observation", "action"):
        if getattr(first, role) != getattr(other, role):
            raise InputError(
                f"One agent cannot play both {first.name} and {other.name}: their {role} spaces are "
                f"{getattr(first, role)} and {getattr(other, role)}. Wrap them so that they match."
            )
