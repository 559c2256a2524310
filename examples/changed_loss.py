"""IMPALA with one more term in its loss, which holds the policy near the one that acted.

python -m launchers.train --algorithm=examples.changed_loss:KL_IMPALA --flagfile=cartpole.flags --kl_cost=0.2
"""

import dataclasses

import tensorflow as tf

from impala_tf import ImpalaSettings
from impala_tf.agent import IMPALA
from impala_tf.learner import ImpalaLearner
from rl_core.ops.distributions import distribution_for
from rl_core.ops.masking import masked_mean
from rl_core.settings.fields import option
from rl_core.trajectory import to_transitions


@dataclasses.dataclass(frozen=True, kw_only=True)
class KlSettings(ImpalaSettings):
    kl_cost: float = option(0.1, "Weight of the estimate of KL(behaviour, policy).", at_least=0)


class KlLearner(ImpalaLearner):
    def loss(self, unroll, budget_spent=0.0):
        loss, metrics = super().loss(unroll, budget_spent)
        space, transitions = self.network.spec.action, to_transitions(unroll)
        policy = distribution_for(space, self.network(unroll.steps, unroll.initial_state).policy[:-1])
        behaviour = distribution_for(space, unroll.behaviour)
        log_ratio = policy.log_prob(transitions.actions) - behaviour.log_prob(transitions.actions)
        kl = masked_mean(tf.exp(log_ratio) - 1 - log_ratio, transitions.valid)
        loss += self.settings.kl_cost * kl
        return loss, metrics | {"loss": loss, "kl": kl}


KL_IMPALA = dataclasses.replace(IMPALA, name="kl_impala", make_learner=KlLearner, defaults=KlSettings())
