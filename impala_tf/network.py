"""IMPALA's network: two linear heads on the shared body."""

import tensorflow as tf

from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.heads import PolicyHead, linear_head
from rl_core.networks.policy_network import NetworkOutput, PolicyNetwork
from rl_core.settings.training import NetworkSettings
from rl_core.trajectory import Step


class ImpalaNetwork(PolicyNetwork):
    """Computes the policy and the value with two linear heads on the shared body."""

    def __init__(self, spec: EnvironmentSpec, settings: NetworkSettings) -> None:
        super().__init__(spec, settings)
        self.policy_head = PolicyHead(spec.action, settings.initializer)
        self.value_head = linear_head(1, settings.initializer)
        self.create_variables()

    def call(self, steps: Step, state: tf.Tensor, bootstraps: bool = False) -> NetworkOutput:
        features, state = self.body(steps, state, bootstraps=bootstraps)
        policy = self.body.masked(self.policy_head(features.policy), steps)
        return NetworkOutput(policy, self.value_head(features.critic)[..., 0], state)
