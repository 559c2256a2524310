"""Records unrolls from one batch of environments."""

import math
import threading

import numpy as np

from rl_core.acting.policy import ActingPolicy
from rl_core.acting.weights import weight_loader
from rl_core.algorithm import Algorithm
from rl_core.environments.batch import EnvironmentBatch
from rl_core.environments.factory import make_environments
from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.settings.training import TrainingSettings
from rl_core.system.seeds import Stream, derive_seed
from rl_core.system.timing import Stopwatch
from rl_core.trajectory import Step, Unroll
from rl_core.transport.base import Weights


class Actor:
    """Collects unrolls with its own copy of the network, whose weights change only between unrolls."""

    def __init__(
        self, environments: EnvironmentBatch, network: PolicyNetwork, seed: int, first_env_id: int = 0
    ) -> None:
        self.policy_version = -1
        self.inferring, self.emulating = Stopwatch(), Stopwatch()
        self._environments = environments
        self._policy = ActingPolicy(network, environments.size, seed)
        self._load = weight_loader(network)
        self._env_ids = np.arange(first_env_id, first_env_id + environments.size, dtype=np.int32)

    def load(self, weights: Weights) -> None:
        with self.inferring:
            self._load(*weights.tensors)
        self.policy_version = weights.version

    def unroll(self, length: int, stop: threading.Event | None = None) -> Unroll | None:
        """Returns the next `length` steps, or None if `stop` is set before they are done."""
        environments = self._environments
        initial_state = self._policy.state
        steps, behaviour, returns, lengths = [environments.current], [], [], []
        extras = [environments.simulator.extras]
        for _ in range(length):
            if stop is not None and stop.is_set():
                return None
            with self.inferring:
                actions, parameters = self._policy.act(steps[-1])
            with self.emulating:
                steps.append(environments.step(actions))
            behaviour.append(parameters)
            returns.append(environments.episode_return)
            lengths.append(environments.episode_length)
            extras.append(environments.simulator.extras)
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


def make_actor(
    algorithm: Algorithm,
    spec: EnvironmentSpec,
    settings: TrainingSettings,
    first_update: int,
    threads: int,
    actor_index: int,
) -> Actor:
    """Builds an actor with its own environments, network and seeds. Its emulators get `threads`."""
    size, environment = settings.acting.layout.envs_per_actor, settings.environment
    # The update count keeps an actor that starts again from replaying the episodes that it began with.
    seed = derive_seed(settings.run.seed, Stream.ACTOR, actor_index, first_update)
    neighbours = 1 if settings.placement.role == "actor" else settings.acting.layout.actors
    environments = make_environments(
        environment,
        size,
        derive_seed(seed, Stream.ENVIRONMENT),
        threads,
        rooms=environment.count_rooms,
        processes=math.ceil((environment.env_processes or 0) / neighbours),
    )
    network = algorithm.make_network(spec, settings)
    return Actor(environments, network, derive_seed(seed, Stream.ACTIONS), actor_index * size)
