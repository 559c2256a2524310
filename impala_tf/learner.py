"""IMPALA's learner."""

import numpy as np
import tensorflow as tf

from impala_tf.a3c import A3cWorkers
from impala_tf.losses import VALUE_TARGETS, BonusStream, impala_loss
from impala_tf.network import ImpalaNetwork
from impala_tf.settings import ImpalaSettings
from rl_core.algorithm import Replay, ReplayNeeds, Stopping, never, no_replay
from rl_core.bonuses.added import ExploringLearner
from rl_core.bonuses.family import PolicyFamily, policy_family
from rl_core.networks.reward_normaliser import reward_normaliser
from rl_core.ops.compiled import Compiled
from rl_core.ops.distributions import distribution_for
from rl_core.ops.optimizer import Hyperparameter, Optimizer
from rl_core.ops.replicas import compile_step, run_on_replicas
from rl_core.ops.rewards import episodic_discounts, learning_transitions
from rl_core.trajectory import (
    ARM,
    BONUS,
    Step,
    Transitions,
    Unroll,
    join_environments,
    select_environments,
    to_transitions,
)


def replay_needs(settings: ImpalaSettings) -> ReplayNeeds | None:
    replay = settings.replay
    start_steps = min(replay.replayed_unrolls * settings.acting.unroll_length, replay.replay_steps)
    return ReplayNeeds(replay.replay_steps, start_steps) if replay.replayed_unrolls else None


class ImpalaLearner(ExploringLearner):
    """Takes one V-trace step for each batch, which may hold replayed unrolls too.

    With `--a3c` its workers take the steps, and it only keeps the statistics.
    """

    workers: A3cWorkers | None

    def __init__(self, network: ImpalaNetwork, settings: ImpalaSettings) -> None:
        super().__init__()
        self._settings = settings
        self.network = network
        with network.scope():
            self.optimizer = Optimizer(
                network.trainable_variables, settings.optimization, settings.model.mixed_precision
            )
            self.entropy_cost = Hyperparameter(settings.loss.entropy_cost)
        self.reward_normaliser = reward_normaliser(network, settings.rewards)
        self.add_bonus(network, settings, replay_needs(settings))
        self.family = policy_family(settings.family, settings)
        self.workers = A3cWorkers(self) if settings.workers.a3c else None
        self.compiled_step = compile_step(self._step, network, settings.model.xla, settings.model.is_serial)
        if self.workers:
            self.compiled_tracking = Compiled(network.body.track_observations, serial=True)

    @property
    def settings(self) -> ImpalaSettings:
        """The run's resolved settings, for a subclass to read."""
        return self._settings

    def adapt(
        self, learning_rate: float, entropy_cost: float, optimizer_epsilon: float, max_gradient_norm: float
    ) -> None:
        """Changes the hyperparameters of the next update, with no new trace."""
        self.optimizer.learning_rate.variable.assign(learning_rate)
        self.optimizer.epsilon.variable.assign(optimizer_epsilon)
        self.optimizer.max_gradient_norm.variable.assign(max_gradient_norm)
        self.entropy_cost.variable.assign(entropy_cost)

    def trace(self, blank: Unroll) -> None:
        if self.workers:
            return
        size = self._settings.acting.batch_size + self._settings.replay.replayed_unrolls
        self.compiled_step.get_concrete_function(
            select_environments(self.as_explored(blank), [0] * size), tf.constant(0.0)
        )

    def update(
        self, unroll: Unroll, budget_spent: float, replay: Replay = no_replay, is_stopping: Stopping = never
    ) -> dict[str, tf.Tensor]:
        if self.reward_normaliser:
            self.reward_normaliser.observe(unroll)
        if self.workers:
            self.workers.budget_spent = budget_spent
            self.compiled_tracking(unroll.steps)
            return self.workers.metrics()
        unroll, replay, explored = self.explore(unroll, replay, budget_spent)
        if self.family:
            self.latest_bonuses = self.family.shares(unroll) * self.latest_bonuses
            explored |= self.family.observe(unroll, self.network)
        if count := self._settings.replay.replayed_unrolls:
            # Until replay is ready, fresh unrolls stand in, so that the batch keeps its shape.
            stored = replay(count) or select_environments(unroll, np.arange(count) % len(unroll.env_id))
            is_on_device = tf.is_tensor(unroll.steps.observation)
            unroll = join_environments(
                unroll, stored, concatenate=tf.concat if is_on_device else np.concatenate
            )
        # A Python number would be traced again for every value.
        return explored | self.compiled_step(unroll, tf.constant(budget_spent, tf.float32))

    def loss(
        self, unroll: Unroll, budget_spent: tf.Tensor | float = 0.0
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        network, family, has_popart = self.network, self.family, self._settings.normalisation.popart
        if family or has_popart:
            arms = unroll.extras[ARM] if family else None
            output, intrinsic = network.with_values(
                unroll.steps, unroll.initial_state, True, arms, _task_ids(unroll)
            )
        else:
            output = network(unroll.steps, unroll.initial_state, bootstraps=True)
        if family:
            transitions = family.transitions(unroll, self.reward_normaliser)
        else:
            transitions = learning_transitions(unroll, self._settings.rewards, self.reward_normaliser)
        scales = network.value_scales(_task_ids(unroll)) if has_popart else None
        actions = network.spec.action
        return impala_loss(
            distribution_for(actions, output.policy[:-1]),
            distribution_for(actions, unroll.behaviour),
            output.value,
            transitions,
            self._settings.loss,
            self.entropy_cost.variable.read_value() * self._settings.loss.entropy_decay**budget_spent,
            scales,
            _bonus_stream(family, unroll, transitions, intrinsic) if family else None,
        )

    def _step(self, unroll: Unroll, budget_spent: tf.Tensor) -> dict[str, tf.Tensor]:
        metrics = run_on_replicas(self._descend, self.network, unroll, budget_spent)
        fresh = Step(*(rows[:, : self._settings.acting.batch_size] for rows in unroll.steps))
        self.network.body.track_observations(fresh)
        return metrics

    def _descend(self, unroll: Unroll, budget_spent: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss, metrics = self.loss(unroll, budget_spent)
            loss = self.network.body.penalised(loss)
        metrics |= self.optimizer.descend(tape, loss, budget_spent)
        self.network.body.constrain()
        if (targets := metrics.pop(VALUE_TARGETS, None)) is not None:
            metrics |= self._update_popart(unroll, targets)
        return metrics

    def _update_popart(self, unroll: Unroll, targets: tf.Tensor) -> dict[str, tf.Tensor]:
        head, rate = self.network.value_head, self._settings.normalisation.popart_rate
        head.update(targets, to_transitions(unroll).valid, _task_ids(unroll), rate)
        suffixes = [f"/{task}" for task in self.network.spec.tasks] or [""]
        return {
            name + suffix: value
            for name, values in (("popart_mean", head.shift), ("popart_scale", head.scale))
            for suffix, value in zip(suffixes, tf.unstack(values.read_value()), strict=True)
        }


def _task_ids(unroll: Unroll) -> tf.Tensor:
    """Returns each column's task. A TF-Agents trajectory names none, and has only one."""
    return tf.zeros_like(unroll.steps.step_type[0]) if unroll.task_id is None else unroll.task_id


def _bonus_stream(
    family: PolicyFamily, unroll: Unroll, transitions: Transitions, values: tf.Tensor
) -> BonusStream:
    discounts = episodic_discounts(transitions, family.discounts(unroll))
    own = transitions._replace(rewards=unroll.extras[BONUS][1:], discounts=discounts)
    return BonusStream(values, own, family.shares(unroll))
