"""IMPALA's network: linear heads on the shared body."""

import tensorflow as tf

from impala_tf.popart import PopArtHead
from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.heads import PolicyHead, linear_head
from rl_core.networks.policy_network import NetworkOutput, PolicyNetwork
from rl_core.settings.training import NetworkSettings
from rl_core.trajectory import Step


class ImpalaNetwork(PolicyNetwork):
    """Computes the policy and the value with two linear heads on the shared body.

    With `popart` the value head has an output for each task, and with several `arms` the bonus has a value
    head of its own.
    """

    def __init__(
        self, spec: EnvironmentSpec, settings: NetworkSettings, popart: bool = False, arms: int = 1
    ) -> None:
        super().__init__(spec, settings, arms=arms)
        scheme = settings.initializer
        self.policy_head = PolicyHead(spec.action, scheme)
        self.value_head = PopArtHead(max(1, len(spec.tasks)), scheme) if popart else linear_head(1, scheme)
        self.intrinsic_head = linear_head(1, scheme) if self.family else None
        self.create_variables()

    def call(
        self, steps: Step, state: tf.Tensor, bootstraps: bool = False, arms: tf.Tensor | None = None
    ) -> NetworkOutput:
        return self.with_values(steps, state, bootstraps, arms)[0]

    def with_values(
        self,
        steps: Step,
        state: tf.Tensor,
        bootstraps: bool = False,
        arms: tf.Tensor | None = None,
        task_ids: tf.Tensor | None = None,
    ) -> tuple[NetworkOutput, tf.Tensor | None]:
        """Returns the network's output, and the bonus's value if it has one.

        Without `task_ids` [B], PopArt's value is the mean of all the tasks' values.
        """
        features, state = self.body(steps, state, bootstraps=bootstraps)
        if self.family:
            features = self.family.condition(features, arms)
        policy = self.body.masked(self.policy_head(features.policy), steps)
        values = self.value_head(features.critic)
        if values.shape[-1] == 1:
            value = values[..., 0]
        else:
            value = tf.reduce_mean(values, -1) if task_ids is None else self.value_head.own(values, task_ids)
        intrinsic = self.intrinsic_head(features.critic)[..., 0] if self.intrinsic_head else None
        return NetworkOutput(policy, value, state), intrinsic

    def value_scales(self, task_ids: tf.Tensor) -> tf.Tensor:
        """Returns PopArt's σ for each of the unrolls [B]."""
        return self.value_head.own(self.value_head.scale, task_ids)
