"""A3C: Mnih et al. (2016), algorithm S3.

IMPALA's actors send trajectories, and the learner corrects for their age. Here each actor is a worker, which
sends its own gradient, however stale, and nothing is corrected.
"""

import collections
import contextlib
import copy
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.compiled import DirectCall
from rl_core.trajectory import Step, Unroll

if TYPE_CHECKING:
    from impala_tf.learner import ImpalaLearner


class A3cWorkers:
    """Implements `Workers`, with a learner's loss, and its network and optimiser as the shared ones."""

    def __init__(self, learner: "ImpalaLearner") -> None:
        self.learner, self.budget_spent = learner, 0.0
        self.results: collections.deque[dict[str, float]] = collections.deque()
        self._changed, self._stepping = threading.Condition(), 0
        self._is_open = self._is_paused = False

    def add(self, network: PolicyNetwork) -> "A3cWorker":
        return A3cWorker(self, network)

    def start(self, budget_spent: float) -> None:
        self.budget_spent, self._is_open, self._is_paused = budget_spent, True, False
        self.results.clear()  # A population's members take turns in one learner.

    def pause(self) -> None:
        with self._changed:
            self._is_paused = True
            self._changed.wait_for(lambda: not self._stepping)

    def resume(self) -> None:
        with self._changed:
            self._is_paused = False
            self._changed.notify_all()

    def stop(self) -> None:
        self._is_open = False
        self.pause()
        self.resume()

    @contextlib.contextmanager
    def turn(self) -> Iterator[bool]:
        """Yields whether a worker may step. Any number may do so at once."""
        with self._changed:
            self._changed.wait_for(lambda: not (self._is_paused and self._is_open))
            self._stepping += (is_open := self._is_open)
        try:
            yield is_open
        finally:
            with self._changed:
                self._stepping -= is_open
                self._changed.notify_all()

    def metrics(self) -> dict[str, float]:
        """Returns the means over the workers' steps since the last call."""
        steps = [self.results.popleft() for _ in range(len(self.results))]
        return {name: float(np.mean([step[name] for step in steps])) for name in (steps[0] if steps else ())}


class A3cWorker:
    """Implements `Worker` for one actor's copy of the network."""

    def __init__(self, workers: A3cWorkers, network: PolicyNetwork) -> None:
        self._workers, self._network, shared = workers, network, workers.learner
        # The learner's loss, on this network. tf.Module's own setter would put that into checkpoints.
        self._twin = copy.copy(shared)
        object.__setattr__(self._twin, "network", network)
        length, size = shared.settings.acting.unroll_length, shared.settings.acting.layout.envs_per_actor
        self._names: list[str] = []
        self._pull = DirectCall(self._copy_weights, serial=True)
        self._push = DirectCall(
            self._descend,
            tf.TensorSpec([], tf.int64),
            tf.TensorSpec([]),
            tf.TensorSpec([length, size, network.spec.action.parameter_size]),
            tf.TensorSpec([size, network.body.state_size]),
            *network.step_signature(length + 1, size),
            serial=True,
        )

    def pull(self) -> None:
        [self._copied_at] = self._pull()

    def push(self, unroll: Unroll) -> None:
        workers = self._workers
        arrays = np.float32(workers.budget_spent), unroll.behaviour, unroll.initial_state, *unroll.steps
        with workers.turn() as may_step:
            if may_step:
                [values] = self._push(self._copied_at, *arrays)
                workers.results.append(dict(zip(self._names, values.numpy(), strict=True)))

    def _copy_weights(self) -> list[tf.Tensor]:
        shared = self._workers.learner
        for own, variable in zip(self._network.variables, shared.network.variables, strict=True):
            own.assign(variable)
        return [shared.optimizer.steps.read_value()]

    def _descend(
        self,
        copied_at: tf.Tensor,
        spent: tf.Tensor,
        behaviour: tf.Tensor,
        state: tf.Tensor,
        *steps: tf.Tensor,
    ) -> list[tf.Tensor]:
        shared, network = self._workers.learner, self._network
        with tf.GradientTape() as tape:
            loss, metrics = self._twin.loss(Unroll(Step(*steps), behaviour, state, None, None, {}), spent)
            loss = network.body.penalised(loss)
        with tf.control_dependencies([loss]):
            metrics["gradient_lag"] = tf.cast(shared.optimizer.steps - copied_at, tf.float32)
        metrics |= shared.optimizer.descend(tape, loss, spent, network.trainable_variables)
        shared.network.body.constrain()
        self._names = list(metrics)
        return [tf.stack(list(metrics.values()))]
