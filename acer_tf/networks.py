"""ACER's networks: heads on the shared body."""

import math

import numpy as np
import tensorflow as tf

from acer_tf.actions import joint_gaussian, joint_policy, require_suitable
from acer_tf.continuous_loss import Critique
from acer_tf.dueling import stochastic_dueling
from acer_tf.settings import AcerSettings
from rl_core.environments.action_specs import parts_of
from rl_core.environments.specs import BoxActions, EnvironmentSpec
from rl_core.networks.actions import bounded_mean
from rl_core.networks.body import Features
from rl_core.networks.heads import linear_head
from rl_core.networks.policy_network import NetworkOutput, PolicyNetwork
from rl_core.networks.torsos import mlp
from rl_core.ops.distributions import SeedStream
from rl_core.ops.replicas import own_seed
from rl_core.trajectory import Step


class DiscreteNetwork(PolicyNetwork):
    """ACER's network for discrete actions.

    It has a policy head and a Q head. V is Σ_a π(a)·Q(x, a), with no head of its own. Where an action has
    several parts, the policy chooses each on its own, and Q has a value for each combination.
    """

    def __init__(self, spec: EnvironmentSpec, settings: AcerSettings) -> None:
        super().__init__(spec, settings.model)
        self.policy_head = linear_head(spec.action.parameter_size, settings.model.initializer)
        self.q_head = linear_head(math.prod(spec.action.counts), settings.model.initializer)
        self.create_variables()

    def call(self, steps: Step, state: tf.Tensor) -> NetworkOutput:
        return self.with_q_values(steps, state)[0]

    def with_q_values(
        self, steps: Step, state: tf.Tensor, bootstraps: bool = False
    ) -> tuple[NetworkOutput, tf.Tensor]:
        """Returns the network's output, and Q(x, ·) for every action."""
        features, state = self.body(steps, state, bootstraps=bootstraps)
        logits, q_values = (
            self.body.masked(self.policy_head(features.policy), steps),
            self.q_head(features.critic),
        )
        probabilities = tf.nn.softmax(joint_policy(self.spec.action, logits).logits)
        return NetworkOutput(logits, tf.reduce_sum(probabilities * q_values, axis=-1), state), q_values


class ContinuousNetwork(PolicyNetwork):
    """ACER's network for continuous actions.

    The policy is a Gaussian of fixed deviation whose mean stays within the bounds. The critic is a stochastic
    dueling network.
    """

    def __init__(self, spec: EnvironmentSpec, settings: AcerSettings) -> None:
        super().__init__(spec, settings.model)
        scheme, size = settings.model.initializer, math.prod(spec.action.shape)
        self._boxes = tuple(part.spec for part in parts_of(spec.action) if isinstance(part.spec, BoxActions))
        self._settings = settings.continuous
        self.mean_head = linear_head(size, scheme)
        self.value_head = linear_head(1, scheme)
        self.advantage_torso = mlp(
            self._settings.advantage_sizes, settings.model.mlp_activation or "tanh", scheme
        )
        self.advantage_head = linear_head(1, scheme)
        self.create_variables()
        self._advantages(tf.zeros((1, 1, self.value_head.kernel.shape[0])), tf.zeros((1, 1, 1, size)))

    def call(self, steps: Step, state: tf.Tensor) -> NetworkOutput:
        return self._heads(*self.body(steps, state))

    def with_critique(
        self, steps: Step, state: tf.Tensor, actions: tf.Tensor, seeds: SeedStream
    ) -> tuple[NetworkOutput, Critique]:
        """Returns the output for steps [T+1, B], and the critic's estimates.

        The critic evaluates `actions` [T, B, d] and one newly sampled action in each state.
        """
        features, state = self.body(steps, state)
        output = self._heads(features, state)
        centring_draws = self._settings.dueling_samples if self._settings.dueling else 0
        policy = joint_gaussian(self.spec.action, tf.stack([output.policy[:-1]] * (1 + centring_draws)))
        draws = policy.sample(own_seed(seeds.next()))
        advantages = self._advantages(features.critic[:-1], tf.concat([actions[None], draws], axis=0))
        q = advantages[:2]
        if centring_draws:
            q = stochastic_dueling(output.value[:-1], q, advantages[2:])
        return output, Critique(output.value, q_taken=q[0], drawn_actions=draws[0], q_drawn=q[1])

    def _heads(self, features: Features, state: tf.Tensor) -> NetworkOutput:
        outputs = tf.split(self.mean_head(features.policy), [box.size for box in self._boxes], -1)
        parameters = []
        for box, output in zip(self._boxes, outputs, strict=True):
            parameters += [
                bounded_mean(box, output),
                tf.fill(tf.shape(output), math.log(self._settings.policy_stddev)),
            ]
        return NetworkOutput(tf.concat(parameters, -1), self.value_head(features.critic)[..., 0], state)

    def _advantages(self, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """Returns A(x, a) [N, T, B] for features [T, B, F] and N sets of actions [N, T, B, d]."""
        # The environment sees the clipped action, so Q depends on nothing else.
        limit = np.where(np.concatenate([box.bounded for box in self._boxes]), 1, np.inf).astype(np.float32)
        inputs = tf.concat(
            [tf.stack([features] * actions.shape[0]), tf.clip_by_value(actions, -limit, limit)], -1
        )
        hidden = self.advantage_torso(tf.reshape(inputs, (-1, inputs.shape[-1])))
        return tf.reshape(self.advantage_head(hidden), tf.shape(actions)[:-1])


AcerNetwork = DiscreteNetwork | ContinuousNetwork


def make_network(spec: EnvironmentSpec, settings: AcerSettings) -> AcerNetwork:
    require_suitable(spec)
    return (DiscreteNetwork if spec.action.counts else ContinuousNetwork)(spec, settings)
