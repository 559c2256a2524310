"""ACER's learner: one step on the fresh batch, then a Poisson number of steps on replay."""

import tensorflow as tf

from acer_tf.actions import joint_gaussian, joint_index, joint_policy
from acer_tf.continuous_loss import continuous_loss
from acer_tf.discrete_loss import discrete_loss
from acer_tf.hindsight import RELABELLED, Hindsight, marked
from acer_tf.networks import AcerNetwork, DiscreteNetwork, make_network
from acer_tf.objective import Loss
from acer_tf.settings import AcerSettings
from rl_core.algorithm import Replay, ReplayNeeds, Stopping, never, no_replay
from rl_core.bonuses.added import ExploringLearner
from rl_core.environments.goals import Goals
from rl_core.networks.reward_normaliser import reward_normaliser
from rl_core.ops.compiled import Compiled
from rl_core.ops.distributions import SeedStream
from rl_core.ops.metrics import combine_metrics
from rl_core.ops.optimizer import Optimizer
from rl_core.ops.replicas import HOST, compile_step, run_on_replicas
from rl_core.ops.rewards import learning_transitions
from rl_core.system.seeds import Stream, derive_seed
from rl_core.trajectory import Array, Step, Unroll, select_environments


def replay_needs(settings: AcerSettings) -> ReplayNeeds | None:
    replay = settings.replay
    return ReplayNeeds(replay.replay_steps, replay.replay_start) if replay.replay_ratio else None


class AcerLearner(ExploringLearner):
    """Trains an ACER network on fresh and replayed batches.

    Fresh and replayed batches go through one compiled step. Only the reads from replay lie between.
    """

    def __init__(self, network: AcerNetwork, settings: AcerSettings) -> None:
        super().__init__()
        self._settings = settings
        self.network = network
        with network.scope():
            self.average_network = make_network(network.spec, settings)
            self.optimizer = Optimizer(
                network.trainable_variables, settings.optimization, settings.model.mixed_precision
            )
        # With discrete actions, only the host draws from these.
        with tf.device(HOST) if isinstance(network, DiscreteNetwork) else network.scope():
            self.seeds = SeedStream(derive_seed(settings.run.seed, Stream.LEARNER))
        self.average_network.set_weights(network.get_weights())
        # Both policies must see the same input, so they share the observation statistics.
        self.average_network.body.encoder = network.body.encoder
        self.reward_normaliser = reward_normaliser(network, settings.rewards)
        self.add_bonus(network, settings, replay_needs(settings))
        self.hindsight = _hindsight(network, settings)
        self.compiled_step = compile_step(self._step, network, settings.model.xla, settings.model.is_serial)
        self.compiled_bookkeeping = Compiled(self._bookkeeping, serial=True)

    @property
    def settings(self) -> AcerSettings:
        """The run's resolved settings, for a subclass to read."""
        return self._settings

    def as_tracked(self, observations: Array) -> Array:
        return self.hindsight.with_both_goals(observations) if self.hindsight else observations

    def trace(self, blank: Unroll) -> None:
        blank = self.as_explored(marked(blank) if self.hindsight else blank)
        batch = select_environments(blank, [0] * self._settings.acting.batch_size)
        self.compiled_step.get_concrete_function(batch, tf.constant(0.0))

    def update(
        self, unroll: Unroll, budget_spent: float, replay: Replay = no_replay, is_stopping: Stopping = never
    ) -> dict[str, float]:
        if self.reward_normaliser:
            self.reward_normaliser.observe(unroll)
        unroll, replay, explored = self.explore(unroll, replay, budget_spent)
        spent = tf.constant(budget_spent, tf.float32)
        unroll = tf.nest.map_structure(tf.convert_to_tensor, marked(unroll) if self.hindsight else unroll)
        steps = [self.compiled_step(unroll, spent)] if self._settings.replay.on_policy_update else []
        replayed = []
        tracked = unroll.steps._replace(observation=self.as_tracked(unroll.steps.observation))
        for _ in range(int(self.compiled_bookkeeping(tracked))):
            if is_stopping() or (stored := replay(self._settings.acting.batch_size)) is None:
                break
            replayed.append(
                self.compiled_step(self.hindsight.relabel(stored) if self.hindsight else stored, spent)
            )
        return explored | combine_metrics(steps + replayed) | {"replay_updates": len(replayed)}

    def loss(self, unroll: Unroll, budget_spent: tf.Tensor | float = 0.0) -> Loss:
        steps, state, settings = unroll.steps, unroll.initial_state, self._settings.loss
        transitions = learning_transitions(unroll, self._settings.rewards, self.reward_normaliser)
        actions, average = self.network.spec.action, None
        relabelled = unroll.extras[RELABELLED][:-1] if RELABELLED in (unroll.extras or ()) else None
        if settings.trust_region:
            acted = Step(*(rows[:-1] for rows in steps))
            average = tf.stop_gradient(self.average_network(acted, state).policy)
        if isinstance(self.network, DiscreteNetwork):
            output, q_values = self.network.with_q_values(steps, state, bootstraps=True)
            return discrete_loss(
                joint_policy(actions, output.policy[:-1]),
                joint_policy(actions, unroll.behaviour),
                None if average is None else joint_policy(actions, average),
                q_values[:-1],
                output.value,
                transitions._replace(actions=joint_index(actions, transitions.actions)),
                settings,
                budget_spent,
                relabelled,
            )
        output, critique = self.network.with_critique(steps, state, transitions.actions, self.seeds)
        return continuous_loss(
            joint_gaussian(actions, output.policy[:-1]),
            joint_gaussian(actions, unroll.behaviour),
            None if average is None else joint_gaussian(actions, average),
            critique,
            transitions,
            settings,
            self._settings.continuous.dueling,
            relabelled,
        )

    def close(self) -> None:
        super().close()
        if self.hindsight:
            self.hindsight.goals.close()

    def _step(self, unroll: Unroll, budget_spent: tf.Tensor) -> dict[str, tf.Tensor]:
        return run_on_replicas(self._descend, self.network, unroll, budget_spent)

    def _descend(self, unroll: Unroll, budget_spent: tf.Tensor) -> dict[str, tf.Tensor]:
        weights = self.network.trainable_variables
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            loss, metrics = self.loss(unroll, budget_spent)
            loss = self.network.body.penalised(loss)
        metrics |= self.optimizer.descend(tape, loss, budget_spent)
        self.network.body.constrain()
        # θ_avg ← α·θ_avg + (1 − α)·θ
        for average, weight in zip(self.average_network.trainable_variables, weights, strict=True):
            average.assign_add((1 - self._settings.loss.average_decay) * (weight - average))
        return metrics | {"loss": loss}

    def _bookkeeping(self, fresh: Step) -> tf.Tensor:
        """Updates the observation statistics, and draws the number of replay steps."""
        self.network.body.track_observations(fresh)
        ratio = float(self._settings.replay.replay_ratio)
        with tf.device(HOST):
            return tf.random.stateless_poisson([], self.seeds.next(), ratio)


def _hindsight(network: AcerNetwork, settings: AcerSettings) -> Hindsight | None:
    if not settings.goals.hindsight:
        return None
    goals = Goals(network.spec, settings.environment, settings.goals.success_ends_episode)
    return Hindsight(goals, settings.goals, derive_seed(settings.run.seed, Stream.HINDSIGHT))
