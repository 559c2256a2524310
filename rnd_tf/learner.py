"""PPO+RND's learner."""

import itertools
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from rl_core.algorithm import Replay, Stopping, never, no_replay
from rl_core.bonuses.explorer import BonusLearner, Explorer
from rl_core.bonuses.family import policy_family
from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.policy_network import NetworkOutput
from rl_core.networks.reward_normaliser import reward_normaliser
from rl_core.ops.compiled import Compiled
from rl_core.ops.distributions import distribution_for
from rl_core.ops.metrics import combine_metrics
from rl_core.ops.optimizer import Optimizer
from rl_core.ops.replicas import compile_step, run_on_replicas
from rl_core.ops.rewards import learning_transitions
from rl_core.system.seeds import Stream, derive_seed
from rl_core.trajectory import ARM, Step, Unroll, select_environments, slice_environments, to_transitions
from rnd_tf.exploration import Exploration
from rnd_tf.losses import DrawnTargets, Streams, Targets, ppo_loss, ppo_targets
from rnd_tf.minibatches import drawn_minibatches
from rnd_tf.network import RndNetwork
from rnd_tf.settings import RndSettings


class RndLearner(BonusLearner):
    """Runs PPO+RND iterations: the bonus, two advantage estimates, then epochs of minibatches.

    Every step is compiled. Only the sampling for the predictor lies between them.
    """

    def __init__(self, network: RndNetwork, settings: RndSettings) -> None:
        super().__init__()
        settings.require_enough_environments(settings.acting.batch_size)
        self._settings = settings
        self.network = network
        with network.scope():
            self.optimizer = Optimizer(
                network.trainable_variables, settings.optimization, settings.model.mixed_precision
            )
        self.exploration = _exploration(network.spec, settings)
        self.warm_up_steps = self.exploration.warm_up_steps if self.exploration else 0
        self.family = policy_family(settings.family, settings)
        is_episodic = bool(self.family) or bool(self.exploration and self.exploration.is_episodic)
        asked = settings.ppo.cut_intrinsic_return
        self._cuts_intrinsic_return = is_episodic if asked is None else asked
        self.reward_normaliser = reward_normaliser(network, settings.rewards)
        self.compiled_targets = Compiled(self.targets, settings.model.is_serial)
        self.compiled_step = compile_step(self._step, network, settings.model.xla, settings.model.is_serial)
        self.compiled_tracking = Compiled(network.body.track_observations, serial=True)

    @property
    def settings(self) -> RndSettings:
        """The run's resolved settings, for a subclass to read."""
        return self._settings

    def update(
        self, unroll: Unroll, budget_spent: float, replay: Replay = no_replay, is_stopping: Stopping = never
    ) -> dict[str, float]:
        if self.reward_normaliser:
            self.reward_normaliser.observe(unroll)
        exploration, family, ppo = self.exploration, self.family, self._settings.ppo
        bonuses = np.zeros_like(unroll.steps.reward[1:])
        if exploration:
            bonuses = exploration.score(unroll)
            self.latest_bonuses = ppo.bonus_weight * (family.shares(unroll) if family else 1) * bonuses
        in_order, views = [], []
        for columns in np.array_split(np.arange(len(unroll.env_id)), ppo.minibatches):
            part = tf.nest.map_structure(tf.convert_to_tensor, select_environments(unroll, columns))
            in_order.append((part, self.compiled_targets(part, bonuses[:, columns])))
            views.append(slice_environments(unroll, slice(columns[0], columns[-1] + 1)))

        spent, steps = tf.constant(budget_spent, tf.float32), []
        for (part, targets), view in zip(self._minibatches(unroll, in_order), itertools.cycle(views)):
            steps.append(self.compiled_step(part, targets, spent))
            if exploration:
                steps[-1] = exploration.train(view, budget_spent) | steps[-1]
            if is_stopping():
                break
        # Last, so that the policy's input stays as it was when it acted.
        for part, _ in in_order:
            self.compiled_tracking(part.steps)
        metrics = combine_metrics(steps) | (exploration.end() if exploration else {})
        return metrics | (family.observe(unroll, self.network) if family else {})

    def targets(self, unroll: Unroll, bonuses: tf.Tensor) -> Targets:
        """Returns the advantages and returns of a rollout, under the current weights."""
        _, values = self._with_values(unroll, slice(None))
        if family := self.family:
            transitions = family.transitions(unroll, self.reward_normaliser)
            discount, shares = family.discounts(unroll), family.shares(unroll)
        else:
            transitions = learning_transitions(unroll, self._settings.rewards, self.reward_normaliser)
            discount, shares = self._settings.bonus.intrinsic_discount, 1.0
        ppo, is_cut = self._settings.ppo, self._cuts_intrinsic_return
        return ppo_targets(values, transitions, bonuses, discount, ppo, is_cut, shares)

    def loss(
        self, unroll: Unroll, targets: Targets | DrawnTargets, budget_spent: tf.Tensor | float = 0.0
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        output, values = self._with_values(unroll, slice(-1))
        actions = self.network.spec.action
        policy, behaviour = (
            distribution_for(actions, output.policy),
            distribution_for(actions, unroll.behaviour),
        )
        return ppo_loss(
            policy, behaviour, values, to_transitions(unroll), targets, self._settings.ppo, budget_spent
        )

    def _with_values(self, unroll: Unroll, rows: slice) -> tuple[NetworkOutput, Streams]:
        arms = [unroll.extras[ARM][rows]] if self.family else []
        steps = Step(*(field[rows] for field in unroll.steps))
        return self.network.with_values(steps, unroll.initial_state, *arms)

    def _minibatches(
        self, unroll: Unroll, in_order: list[tuple[Unroll, Targets]]
    ) -> Iterable[tuple[Unroll, Targets | DrawnTargets]]:
        """Returns the minibatches of all epochs."""
        ppo = self._settings.ppo
        if ppo.minibatch_sampling == "in_order":
            return in_order * ppo.epochs
        targets = tf.nest.map_structure(lambda *parts: tf.concat(parts, 1), *(own for _, own in in_order))
        seed = derive_seed(self._settings.run.seed, Stream.LEARNER, int(self.optimizer.steps))
        return drawn_minibatches(unroll, targets, ppo, np.random.default_rng(seed))

    def _step(
        self, unroll: Unroll, targets: Targets | DrawnTargets, budget_spent: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        return run_on_replicas(self._descend, self.network, unroll, targets, budget_spent)

    def _descend(
        self, unroll: Unroll, targets: Targets | DrawnTargets, budget_spent: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss, metrics = self.loss(unroll, targets, budget_spent)
            loss = self.network.body.penalised(loss)
        metrics |= {"loss": loss} | self.optimizer.descend(tape, loss, budget_spent)
        self.network.body.constrain()
        return metrics


def _exploration(spec: EnvironmentSpec, settings: RndSettings) -> Exploration | Explorer | None:
    if not settings.has_bonus:
        return None
    if settings.has_original_rnd:
        return Exploration(spec, settings)
    return Explorer(spec, settings, settings.ppo.minibatches)
