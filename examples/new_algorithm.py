"""A whole algorithm in one file: a small form of advantage-weighted regression (Peng et al., 2019).

It imitates its own actions, each weighted by exp(advantage / temperature).

python -m launchers.train --algorithm=examples.new_algorithm:AWR --env=CartPole-v1 --temperature=0.5
"""

from dataclasses import dataclass

import tensorflow as tf

import rl_core
from rl_core.networks.heads import PolicyHead, linear_head
from rl_core.networks.policy_network import NetworkOutput, PolicyNetwork
from rl_core.networks.reward_normaliser import reward_normaliser
from rl_core.ops.distributions import distribution_for
from rl_core.ops.masking import masked_mean, standardised
from rl_core.ops.optimizer import Optimizer
from rl_core.ops.returns import accumulate_backwards
from rl_core.ops.rewards import learning_transitions
from rl_core.settings.fields import option, override
from rl_core.settings.training import TrainingSettings


@dataclass(frozen=True, kw_only=True)
class AwrSettings(TrainingSettings):
    temperature: float = option(1.0, "Divides the standardised advantage in each weight.", above=0)
    max_weight: float = option(20.0, "Clips the weights.", above=0)
    td_lambda: float = option(0.95, "λ of the returns.", at_least=0, at_most=1)


class AwrNetwork(PolicyNetwork):
    """Adds two heads to the body, which has the encoder, the torso and any recurrent core."""

    def __init__(self, spec, settings):
        super().__init__(spec, settings.model)
        self.policy_head = PolicyHead(spec.action, settings.model.initializer)
        self.value_head = linear_head(1, settings.model.initializer)
        self.create_variables()

    def call(self, steps, state):
        features, state = self.body(steps, state)
        policy = self.body.masked(self.policy_head(features.policy), steps)
        return NetworkOutput(policy, self.value_head(features.critic)[..., 0], state)


class AwrLearner(rl_core.Learner):
    """Takes one step on each batch. Checkpoints hold every variable that its attributes lead to."""

    def __init__(self, network, settings):
        super().__init__()
        self.network, self.settings = network, settings
        self.optimizer = Optimizer(network.trainable_variables, settings.optimization)
        self.reward_normaliser = reward_normaliser(network, settings.rewards)

    def update(self, unroll, budget_spent, replay=None, is_stopping=None):
        if self.reward_normaliser:
            self.reward_normaliser.observe(unroll)
        return self.step(unroll, tf.constant(budget_spent, tf.float32))

    @tf.function(autograph=False)
    def step(self, unroll, budget_spent):
        with tf.GradientTape() as tape:
            loss, metrics = self.loss(unroll)
        metrics |= self.optimizer.descend(tape, loss, budget_spent)
        self.network.body.track_observations(unroll.steps)
        return metrics

    def loss(self, unroll):
        settings, output = self.settings, self.network(unroll.steps, unroll.initial_state)
        steps = learning_transitions(unroll, settings.rewards, self.reward_normaliser)
        values = tf.stop_gradient(output.value)
        errors = steps.rewards + steps.discounts * values[1:] - values[:-1]
        advantages = accumulate_backwards(errors, settings.td_lambda * steps.discounts, steps.valid)
        weights = tf.exp(standardised(advantages, steps.valid) / settings.temperature)

        policy = distribution_for(self.network.spec.action, output.policy[:-1])
        imitation = -tf.minimum(weights, settings.max_weight) * policy.log_prob(steps.actions)
        value_loss = 0.5 * tf.square(values[:-1] + advantages - output.value[:-1])
        terms = {"loss": imitation + value_loss, "value_loss": value_loss, "entropy": policy.entropy()}
        metrics = {name: masked_mean(term, steps.valid) for name, term in terms.items()}
        return metrics["loss"], metrics


DEFAULTS = override(
    AwrSettings(),
    total_frames=100_000,
    synchronous=True,
    batch_size=16,
    separate_critic=True,
    optimizer="adam",
    optimizer_epsilon=1e-5,
    learning_rate=0.003,
    reward_clipping="none",
    normalise_rewards=True,
)
AWR = rl_core.Algorithm("awr", AwrNetwork, AwrLearner, defaults=DEFAULTS)
