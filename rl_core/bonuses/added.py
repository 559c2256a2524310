"""Adds a bonus to the rewards of a learner that has one value, and keeps that learner's replay."""

import dataclasses

import numpy as np

from rl_core.algorithm import Buffer, Replay, ReplayNeeds
from rl_core.bonuses.explorer import BonusLearner, Explorer
from rl_core.environments.extras import Extra
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.bonus import ExploringSettings
from rl_core.system.seeds import Stream, derive_seed
from rl_core.trajectory import BONUS, Array, Unroll
from rl_core.transport.memory.packing import pack
from rl_core.transport.memory.unrolls import MemoryReplay
from rl_core.transport.records import RecordFormat


def with_bonuses(unroll: Unroll, bonuses: np.ndarray) -> Unroll:
    """Returns `unroll` with bonuses [T, B] among its extras, each in the row of the reward that it joins."""
    rows = np.concatenate([np.zeros_like(bonuses[:1]), bonuses], dtype=np.float32)
    return unroll._replace(extras={**unroll.extras, BONUS: rows})


class AddedBonus(Explorer):
    """Scores each fresh unroll once, and stores it in replay with that score.

    An episodic bonus could not be computed again from a replayed unroll, which has lost its episode.
    """

    def __init__(
        self, network: PolicyNetwork, settings: ExploringSettings, replay: ReplayNeeds | None
    ) -> None:
        super().__init__(network.spec, settings)
        length, seed = settings.acting.unroll_length, derive_seed(settings.run.seed, Stream.TRANSPORT)
        spec = dataclasses.replace(network.spec, extras=(*network.spec.extras, Extra(BONUS, np.float32)))
        self._format = RecordFormat(spec, network.body.state_size, length)
        self._replay = replay and MemoryReplay(*replay.in_unrolls(length), self._format, seed)
        self._coefficient = settings.intrinsic_coefficient

    def explore(self, unroll: Unroll, budget_spent: float) -> tuple[Unroll, dict[str, Array]]:
        """Scores a fresh batch, trains the bonus on it, and returns it with its bonuses, and metrics."""
        unroll = unroll._replace(
            steps=unroll.steps._replace(observation=np.asarray(unroll.steps.observation))
        )
        unroll = with_bonuses(unroll, self._coefficient * self.score(unroll))
        if self._replay:
            self._replay.add(pack(self._format.pack(unroll)))
        return unroll, self.train(unroll, budget_spent) | self.end()

    def replay(self, count: int) -> Unroll | None:
        """Implements `Replay`."""
        records = self._replay.sample(count) if self._replay else None
        return None if records is None else self._format.unpack(records)

    def buffers(self) -> dict[str, Buffer]:
        return super().buffers() | ({"replay": self._replay} if self._replay else {})

    def close(self) -> None:
        super().close()
        if self._replay:
            self._replay.clear()


class ExploringLearner(BonusLearner):
    """A learner that may have a bonus, which `explore` scores and `learning_transitions` adds."""

    exploration: AddedBonus | None = None

    def add_bonus(
        self, network: PolicyNetwork, settings: ExploringSettings, replay: ReplayNeeds | None
    ) -> None:
        """Builds the bonus that the settings name, if any."""
        if settings.has_bonus:
            self.exploration = AddedBonus(network, settings, replay)
            self.warm_up_steps, self.keeps_replay = self.exploration.warm_up_steps, True

    def explore(
        self, unroll: Unroll, replay: Replay, budget_spent: float
    ) -> tuple[Unroll, Replay, dict[str, Array]]:
        """Returns a fresh batch with its bonuses, the replay to draw from, and the bonus's metrics."""
        if not self.exploration:
            return unroll, replay, {}
        unroll, metrics = self.exploration.explore(unroll, budget_spent)
        self.latest_bonuses = unroll.extras[BONUS][1:]
        return unroll, self.exploration.replay, metrics

    def as_explored(self, blank: Unroll) -> Unroll:
        """Returns `blank` with the fields that `explore` returns."""
        return with_bonuses(blank, blank.steps.reward[1:]) if self.exploration else blank
