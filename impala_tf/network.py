"""IMPALA's network: two linear heads on the shared body."""

import tensorflow as tf

from rl_core.environments.specs import BoxActions, DiscreteActions, EnvironmentSpec
from rl_core.networks.actions import bounded_mean
from rl_core.networks.initializers import linear_head
from rl_core.networks.policy_network import NetworkOutput, PolicyNetwork
from rl_core.settings.training import NetworkSettings
from rl_core.trajectory import Step


class ImpalaNetwork(PolicyNetwork):
    """For continuous actions the head gives the mean. One learnt deviation serves all states."""

    def __init__(self, spec: EnvironmentSpec, settings: NetworkSettings) -> None:
        super().__init__(spec, settings)
        actions = spec.action
        if isinstance(actions, DiscreteActions):
            size, self.log_stddev = actions.count, None
        else:
            size, self.log_stddev = actions.size, tf.Variable(tf.zeros(actions.size))
        self.policy_head = linear_head(size, settings.initializer)
        self.value_head = linear_head(1, settings.initializer)
        self.create_variables()

    def call(self, steps: Step, state: tf.Tensor) -> NetworkOutput:
        features, state = self.body(steps, state)
        policy = self.policy_head(features.policy)
        if isinstance(self.spec.action, BoxActions):
            mean = bounded_mean(self.spec.action, policy)
            policy = tf.concat([mean, tf.zeros_like(mean) + self.log_stddev], axis=-1)
        return NetworkOutput(policy, self.value_head(features.critic)[..., 0], state)
