"""What actors, evaluation and export need of an algorithm's network."""

import contextlib
import dataclasses
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from rl_core.environments.extras import Extra
from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.body import Body, BodyParts
from rl_core.networks.family import FamilyLayer
from rl_core.settings.training import NetworkSettings
from rl_core.stack import Model
from rl_core.trajectory import ARM, Step

_ARM = Extra(ARM, np.int32)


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
        self, spec: EnvironmentSpec, settings: NetworkSettings, parts: BodyParts | None = None, arms: int = 1
    ) -> None:
        """Builds the body. With several `arms`, the subclass's `call` must take `arms` [T, B] too."""
        super().__init__()
        # An actor's network is built from the spec of the learner's, which has the extra already.
        lacks_arm = arms > 1 and _ARM not in spec.extras
        self.spec = dataclasses.replace(spec, extras=(*spec.extras, _ARM)) if lacks_arm else spec
        self.body = Body(spec, settings, parts or BodyParts())
        self.family = FamilyLayer(arms, settings.initializer) if arms > 1 else None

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

    def one_step(self, step: Step, state: tf.Tensor, arms: tf.Tensor | None = None) -> NetworkOutput:
        """Runs the network on one step. It is `call` without the time axis.

        A family of policies plays its best arm, unless it is given `arms` [B].
        """
        chosen = {} if arms is None else {"arms": arms[None]}
        output = self(tf.nest.map_structure(lambda field: field[None], step), state, **chosen)
        return NetworkOutput(output.policy[0], output.value[0], output.state)
