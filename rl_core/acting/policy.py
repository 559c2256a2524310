"""Chooses actions for a batch of environments with one compiled call per step."""

import numpy as np
import tensorflow as tf

from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.compiled import DirectCall
from rl_core.ops.distributions import SeedStream, distribution_for
from rl_core.ops.replicas import HOST
from rl_core.trajectory import Step


class ActingPolicy:
    """Chooses actions for one batch of environments, and holds its recurrent state and random stream."""

    def __init__(
        self, network: PolicyNetwork, batch_size: int, seed: int, greedy: bool = False, has_arms: bool = False
    ) -> None:
        """Compiles the call. With `has_arms`, `act` is told each environment's arm of a policy family."""
        self._network = network  # The compiled call holds its variables only weakly.
        state = self._state = tf.Variable(network.initial_state(batch_size), trainable=False)
        with tf.device(HOST):  # Random ops read their seed on the host.
            draws = self._draws = SeedStream(seed)
        # Every tensor passed in or out costs time at every step, so pass only those that are read.
        self._fields = Step._fields if network.body.state_size else ("observation",)
        signature = network.step_signature(batch_size)._asdict()

        def choose(*inputs: tf.Tensor) -> list[tf.Tensor]:
            fields, arms = inputs[: len(self._fields)], inputs[len(self._fields) :]
            unread = {name: tf.zeros(spec.shape, spec.dtype) for name, spec in signature.items()}
            step = Step(**unread | dict(zip(self._fields, fields, strict=True)))
            output = network.one_step(step, state, *arms)
            if network.body.state_size:
                state.assign(output.state)
            policy = distribution_for(network.spec.action, output.policy)
            with tf.device(HOST):
                draw = None if greedy else draws.next()
            actions = policy.mode() if greedy else policy.sample(draw)
            # One tensor leaves a GPU in one copy.
            return [tf.concat([output.policy, tf.reshape(tf.cast(actions, tf.float32), (batch_size, -1))], 1)]

        self._actions = network.spec.action
        arm_signature = [tf.TensorSpec([batch_size], tf.int32)] * has_arms
        specs = [signature[name] for name in self._fields] + arm_signature
        self._choose = DirectCall(choose, *specs, serial=True)

    @property
    def state(self) -> np.ndarray:
        """The recurrent state before the next step."""
        return self._state.numpy()

    def act(self, step: Step, arms: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Returns the actions and the parameters of the distribution they came from."""
        inputs = [getattr(step, name) for name in self._fields] + ([] if arms is None else [arms])
        joined = self._choose(*inputs)[0].numpy()
        spec, edge = self._actions, self._actions.parameter_size
        return joined[:, edge:].astype(spec.dtype).reshape(-1, *spec.shape), joined[:, :edge]
