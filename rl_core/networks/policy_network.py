"""What actors, evaluation and export need of an algorithm's network."""

import contextlib
from typing import NamedTuple

import tensorflow as tf

from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.body import Body, BodyParts
from rl_core.settings.training import NetworkSettings
from rl_core.stack import Model
from rl_core.trajectory import Step


class NetworkOutput(NamedTuple):
    """The policy, value and recurrent state that a network returns."""

    policy: tf.Tensor
    """[T, B, parameters] of the action distribution."""
    value: tf.Tensor
    """[T, B]"""
    state: tf.Tensor
    """[B, state size], after the last row."""


class PolicyNetwork(Model):
    """The base class of an algorithm's network: a body, to which the subclass adds its heads.

    One method serves acting (T = 1) and learning, so the two cannot drift apart.
    """

    def __init__(
        self, spec: EnvironmentSpec, settings: NetworkSettings, parts: BodyParts | None = None
    ) -> None:
        super().__init__()
        self.spec = spec
        self.body = Body(spec, settings, parts or BodyParts())

    def call(self, steps: Step, state: tf.Tensor) -> NetworkOutput:
        raise NotImplementedError

    def scope(self) -> contextlib.AbstractContextManager:
        """Returns a context that puts new variables on the same devices as the network's."""
        strategy = self.distribute_strategy
        return strategy.scope() if strategy.num_replicas_in_sync > 1 else contextlib.nullcontext()

    def initial_state(self, batch_size: int | tf.Tensor) -> tf.Tensor:
        """Returns a recurrent state of zeros. A feed-forward network's state has size 0."""
        return tf.zeros((batch_size, self.body.state_size))

    def step_signature(self, *leading: int | None) -> Step:
        """Returns a `Step` of TensorSpecs with the given leading axes."""
        observation, action = self.spec.observation, self.spec.action
        return Step(
            step_type=tf.TensorSpec(leading, tf.int32),
            observation=tf.TensorSpec((*leading, *observation.shape), observation.dtype),
            prev_action=tf.TensorSpec((*leading, *action.shape), action.dtype),
            reward=tf.TensorSpec(leading, tf.float32),
            discount=tf.TensorSpec(leading, tf.float32),
        )

    def create_variables(self) -> None:
        """Calls the network once, so that Keras creates its variables.

        Subclasses end `__init__` with this.
        """
        zeros = Step(*(tf.zeros(spec.shape, spec.dtype) for spec in self.step_signature(1, 1)))
        self(zeros, self.initial_state(1))

    def one_step(self, step: Step, state: tf.Tensor) -> NetworkOutput:
        """Runs the network on one step. It is `call` without the time axis."""
        output = self(tf.nest.map_structure(lambda field: field[None], step), state)
        return NetworkOutput(output.policy[0], output.value[0], output.state)
