"""Records unrolls from one batch of environments."""

import contextlib
import math
import threading

import numpy as np

from rl_core.acting.arms import ArmPicker
from rl_core.acting.policy import ActingPolicy
from rl_core.acting.weights import weight_loader
from rl_core.algorithm import Algorithm, Workers
from rl_core.environments.batch import EnvironmentBatch
from rl_core.environments.factory import make_environments
from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.training import TrainingSettings
from rl_core.system.seeds import Stream, derive_seed
from rl_core.system.timing import Stopwatch
from rl_core.trajectory import ARM, Step, Unroll
from rl_core.transport.base import Weights


class Actor:
    """Collects unrolls with its own copy of the network, whose weights change only between unrolls."""

    def __init__(
        self, environments: EnvironmentBatch, network: PolicyNetwork, seed: int, first_env_id: int = 0
    ) -> None:
        self.policy_version = -1
        self.inferring, self.emulating = Stopwatch(), Stopwatch()
        self._environments = environments
        size, family = environments.size, network.family
        self._picker = ArmPicker(family, size, seed) if family else None
        self._policy = ActingPolicy(network, size, seed, has_arms=bool(family))
        self._load = weight_loader(network)
        self._env_ids = np.arange(first_env_id, first_env_id + environments.size, dtype=np.int32)

    def load(self, weights: Weights) -> None:
        with self.inferring:
            self._load(*weights.tensors)
        self.policy_version = weights.version

    def unroll(self, length: int, stop: threading.Event | None = None) -> Unroll | None:
        """Returns the next `length` steps, or None if `stop` is set before they are done."""
        environments, picker = self._environments, self._picker
        initial_state = self._policy.state
        steps, behaviour, returns, lengths = [environments.current], [], [], []
        extras = [self._extras()]
        for _ in range(length):
            if stop is not None and stop.is_set():
                return None
            with self.inferring:
                actions, parameters = self._policy.act(steps[-1], picker.arms if picker else None)
            with self.emulating:
                steps.append(environments.step(actions))
            if picker:
                picker.advance(steps[-1].step_type)
            behaviour.append(parameters)
            returns.append(environments.episode_return)
            lengths.append(environments.episode_length)
            extras.append(self._extras())
        return Unroll(
            steps=Step(*(np.stack(rows) for rows in zip(*steps, strict=True))),
            behaviour=np.stack(behaviour),
            initial_state=initial_state,
            episode_return=np.stack(returns),
            episode_length=np.stack(lengths),
            extras={name: np.stack([row[name] for row in extras]) for name in extras[0]},
            env_id=self._env_ids,
            task_id=environments.task_ids,
            policy_version=np.full(environments.size, self.policy_version, np.int64),
        )

    def close(self) -> None:
        self._environments.close()

    def _extras(self) -> dict[str, np.ndarray]:
        extras = self._environments.simulator.extras
        return extras | {ARM: self._picker.arms} if self._picker else extras


class WorkingActor(Actor):
    """An actor that learns from each unroll itself, as A3C's do. It sends the unroll on only to be logged."""

    def __init__(
        self,
        environments: EnvironmentBatch,
        network: PolicyNetwork,
        seed: int,
        first_env_id: int,
        workers: Workers,
    ) -> None:
        super().__init__(environments, network, seed, first_env_id)
        self._worker = workers.add(network)

    def load(self, weights: Weights) -> None:
        self.policy_version = weights.version  # The shared weights are newer than any snapshot.

    def unroll(self, length: int, stop: threading.Event | None = None) -> Unroll | None:
        with self.inferring:
            self._worker.pull()
        if (unroll := super().unroll(length, stop)) is not None:
            with self.inferring:
                self._worker.push(unroll)
        return unroll


def make_actor(
    algorithm: Algorithm,
    spec: EnvironmentSpec,
    settings: TrainingSettings,
    first_update: int,
    threads: int,
    actor_index: int,
    workers: Workers | None = None,
    building: contextlib.AbstractContextManager = contextlib.nullcontext(),  # noqa: B008
) -> Actor:
    """Builds an actor with its own environments, network and seeds. Its emulators get `threads`.

    Threads must share a lock as `building`: making Keras models, or environments other than ALE's, is not
    thread-safe.
    """
    size, environment = settings.acting.layout.envs_per_actor, settings.environment
    # The update count keeps an actor that starts again from replaying the episodes that it began with.
    seed = derive_seed(settings.run.seed, Stream.ACTOR, actor_index, first_update)
    neighbours = 1 if settings.placement.role == "actor" else settings.acting.layout.actors
    with contextlib.nullcontext() if spec.observation.is_frame_stack else building:
        environments = make_environments(
            environment,
            size,
            derive_seed(seed, Stream.ENVIRONMENT),
            threads,
            rooms=environment.count_rooms,
            processes=math.ceil((environment.env_processes or 0) / neighbours),
        )
    with building:
        network = algorithm.make_network(spec, settings)
        arguments = environments, network, derive_seed(seed, Stream.ACTIONS), actor_index * size
        return WorkingActor(*arguments, workers) if workers else Actor(*arguments)
