"""Any of the project's networks as a `TFPolicy`."""

from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.policies import TFPolicy
from tf_agents.trajectories import PolicyStep, TimeStep, time_step

from rl_core.adapters.specs import action_array_spec, observation_array_spec, observation_leaves
from rl_core.environments import nests
from rl_core.environments.action_specs import LeafActions, parts_of
from rl_core.environments.specs import BoxActions, DiscreteActions
from rl_core.errors import InputError
from rl_core.networks.actions import environment_leaves, environment_moments
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.distributions import MASKED_LOGIT, Distribution, Gaussian, distribution_for
from rl_core.trajectory import Step


class NetworkPolicy(TFPolicy):
    """Wraps a network as a `TFPolicy` whose actions are in the environment's units and bounds.

    Its info holds what learning needs and a trajectory lacks: the `draw` before it was scaled and clipped,
    the `behaviour` distribution's parameters and, if it is recurrent, the `state` and `reward` it was given.
    """

    def __init__(
        self,
        network: PolicyNetwork,
        greedy: bool = False,
        time_step_spec: TimeStep | None = None,
        action_spec: Any = None,
    ) -> None:
        """Creates a policy that samples its actions, or takes the mode if `greedy`.

        The specs are needed only where their types differ from those of `load_environment`.
        """
        if not isinstance(network, PolicyNetwork):
            raise InputError(
                f"NetworkPolicy needs a network, not {type(network).__name__}. Pass the `network` of a "
                "policy from `train` or `load`."
            )
        spec, draw = network.spec, network.step_signature().prev_action
        info = {"draw": draw, "behaviour": tf.TensorSpec([spec.action.parameter_size])}
        state: Any = ()
        if network.body.state_size:
            state = {"core": tf.TensorSpec([network.body.state_size]), "prev_action": draw}
            info |= {"state": state, "reward": tf.TensorSpec([])}
        super().__init__(
            time_step_spec or time_step.time_step_spec(observation_array_spec(spec.observation.served)),
            action_array_spec(spec.action) if action_spec is None else action_spec,
            policy_state_spec=state,
            info_spec=info,
            clip=False,
        )
        self._spec, self._greedy, self._state_size = spec, greedy, network.body.state_size
        # The variables and a method, so that PolicySaver does not try to save a Keras model.
        self._weights, self._one_step = list(network.variables), network.one_step

    def _action(self, time_step: TimeStep, policy_state: Any, seed: int | None = None) -> PolicyStep:
        policy, parameters, core = self._respond(time_step, policy_state)
        if self._greedy:
            draw = policy.mode()
        else:
            draw = policy.sample(tf.random.uniform([2], maxval=tf.int32.max, dtype=tf.int32, seed=seed))
        return self._policy_step(time_step, policy_state, parameters, core, draw)

    def _distribution(self, time_step: TimeStep, policy_state: Any) -> PolicyStep:
        """Returns the action distribution.

        The state and the info are those of taking the mode, as `GreedyPolicy` does.
        """
        policy, parameters, core = self._respond(time_step, policy_state)
        step = self._policy_step(time_step, policy_state, parameters, core, policy.mode())
        if self._greedy:
            return step._replace(action=tf.nest.map_structure(tfp.distributions.Deterministic, step.action))
        parts = zip(parts_of(self._spec.action), self._dtypes(), strict=True)
        return step._replace(
            action=self._nest(
                [_unclipped(part.spec, parameters[:, part.parameters], dtype) for part, dtype in parts]
            )
        )

    def _respond(self, time_step: TimeStep, policy_state: Any) -> tuple[Distribution, tf.Tensor, tf.Tensor]:
        seen, reward = self._spec.observation, time_step.reward
        leaves = observation_leaves(seen.served, time_step.observation)
        observation = leaves if seen.leaves else leaves[0]
        if self._state_size:
            core, prev_action = policy_state["core"], policy_state["prev_action"]
        else:
            core, prev_action = tf.zeros((tf.shape(leaves[0])[0], 0)), reward  # Neither is read.
        output = self._one_step(
            Step(time_step.step_type, observation, prev_action, reward, time_step.discount), core
        )
        return distribution_for(self._spec.action, output.policy), output.policy, output.state

    def _policy_step(
        self, time_step: TimeStep, policy_state: Any, parameters: tf.Tensor, core: tf.Tensor, draw: tf.Tensor
    ) -> PolicyStep:
        action = self._nest(list(map(tf.cast, environment_leaves(self._spec.action, draw), self._dtypes())))
        info = {"draw": draw, "behaviour": parameters}
        if not self._state_size:
            return PolicyStep(action, (), info)
        info |= {"state": policy_state, "reward": time_step.reward}
        return PolicyStep(action, {"core": core, "prev_action": draw}, info)

    def _dtypes(self) -> list[tf.DType]:
        return [nests.pick(self.action_spec, part.path).dtype for part in parts_of(self._spec.action)]

    def _nest(self, values: list[Any]) -> Any:
        """Returns a value for each part of the action, in the containers of `action_spec`."""
        built = nests.build([part.path for part in parts_of(self._spec.action)], values)
        return tf.nest.pack_sequence_as(self.action_spec, tf.nest.flatten(built))


def _unclipped(spec: LeafActions, parameters: tf.Tensor, dtype: tf.DType) -> tfp.distributions.Distribution:
    """Returns one part's distribution, in the environment's units."""
    if isinstance(spec, DiscreteActions):
        if not spec.start:
            return tfp.distributions.Categorical(parameters, dtype=dtype)
        return tfp.distributions.FiniteDiscrete(
            tf.range(spec.start, spec.start + spec.count, dtype=dtype), parameters
        )
    if isinstance(spec, BoxActions):
        policy = Gaussian(parameters)
        moments = environment_moments(spec, policy.mean, policy.stddev)
        each = tfp.distributions.Normal(*(tf.cast(m, dtype) if dtype.is_floating else m for m in moments))
        return tfp.distributions.Independent(each, len(spec.environment_shape))
    # All entries get one range of values, in which those of other entries have no probability.
    low, high = (
        min(spec.starts),
        max(start + count for start, count in zip(spec.starts, spec.counts, strict=True)),
    )
    padded = [
        tf.pad(logits, [[0, 0], [start - low, high - start - logits.shape[1]]], constant_values=MASKED_LOGIT)
        for logits, start in zip(tf.split(parameters, spec.counts, -1), spec.starts, strict=True)
    ]
    logits = tf.reshape(tf.stack(padded, 1), (-1, *spec.environment_shape, high - low))
    each = tfp.distributions.FiniteDiscrete(tf.cast(tf.range(low, high), dtype), logits)
    return tfp.distributions.Independent(each, len(spec.environment_shape))
