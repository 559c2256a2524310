"""PPO+RND for TF-Agents."""

from typing import Any

import tensorflow as tf

from rl_core.adapters.agent import LearnerAgent
from rl_core.bonuses.rnd import RndBonus
from rl_core.errors import InputError
from rl_core.ops.distributions import SeedStream
from rl_core.ops.replicas import Metrics
from rl_core.system.seeds import Stream, derive_seed
from rl_core.trajectory import Unroll, slice_environments
from rnd_tf.agent import LIBRARY
from rnd_tf.losses import Targets


class RndAgent(LearnerAgent):
    """Exposes PPO+RND as a `TFAgent`.

    Each call of `train` is a whole iteration on a fresh rollout: the bonus, then epochs of minibatches.

    It is one graph, so the predictor draws uniformly from that rollout.
    """

    library = LIBRARY

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        if self.settings.has_buffer:
            raise InputError("RndAgent has no buffer. For sampler and buffer_rollouts, use rnd_tf.train.")
        if self.settings.ppo.minibatch_sampling != "in_order":
            raise InputError("RndAgent takes its minibatches in order. To draw them, use rnd_tf.train.")
        if "warm_up_steps" in settings:
            raise InputError("RndAgent has no environment to warm up in. Call agent.bonus.observe instead.")
        self._seeds = SeedStream(derive_seed(self.settings.run.seed, Stream.LEARNER))

    @property
    def bonus(self) -> RndBonus | None:
        """The RND bonus, or None in plain PPO.

        Unless it has observed random play, the first rollout starts its statistics.
        """
        return self.learner.exploration.bonus if self.learner.exploration else None

    def _update(self, unroll: Unroll, budget_spent: tf.Tensor) -> Metrics:
        bonus, ppo, frames = self.bonus, self.settings.ppo, self._frames(unroll)
        bonuses, metrics = tf.zeros_like(unroll.steps.reward[1:]), {}
        if bonus:
            assert bonus.encoder.moments is not None
            tf.cond(bonus.encoder.moments.count < 1, lambda: bonus.compiled_observe(frames), lambda: None)
            bonuses = bonus.compiled_scale(_shaped_like(bonus.compiled_errors(frames), bonuses))
            bonus.compiled_observe(frames)
            metrics["bonus"] = tf.reduce_mean(bonuses)
        steps = []
        for part, targets in (
            self._minibatches(unroll, self.learner.compiled_targets(unroll, bonuses)) * ppo.epochs
        ):
            steps.append(self.learner.compiled_step(part, targets, budget_spent))
            if bonus:
                _, steps[-1]["predictor_loss"] = bonus.compiled_train(self._draw(frames), budget_spent)
        self.network.body.track_observations(unroll.steps)
        return metrics | {name: tf.reduce_mean([step[name] for step in steps]) for name in steps[0]}

    def _evaluate_loss(self, unroll: Unroll) -> tuple[tf.Tensor, Metrics]:
        bonuses = tf.zeros_like(unroll.steps.reward[1:])
        if bonus := self.bonus:
            errors = _shaped_like(bonus.compiled_errors(self._frames(unroll)), bonuses)
            bonuses = errors / bonus.deviation_of_sums()
        return self.learner.loss(unroll, self.learner.compiled_targets(unroll, bonuses))

    def _frames(self, unroll: Unroll) -> tf.Tensor:
        """Returns the newest frame that each action led to, [T·B, ...]."""
        spec = self.network.spec.observation
        observations = tf.reshape(unroll.steps.observation[1:], (-1, *spec.shape))
        return observations[:, -1] if spec.is_frame_stack else observations

    def _draw(self, frames: tf.Tensor) -> tf.Tensor:
        share, size = (
            self.settings.predictor.predictor_share / self.settings.ppo.minibatches,
            tf.shape(frames)[0],
        )
        count = tf.maximum(1, tf.cast(tf.round(share * tf.cast(size, tf.float32)), tf.int32))
        return tf.gather(frames, tf.random.stateless_uniform([count], self._seeds.next(), 0, size, tf.int32))

    def _minibatches(self, unroll: Unroll, targets: Targets) -> list[tuple[Unroll, Targets]]:
        count, size = self.settings.ppo.minibatches, unroll.behaviour.shape[1]
        too_few = f"A batch needs at least minibatches={count} trajectories. Enlarge it, or lower that."
        if size is None:
            size = tf.shape(unroll.behaviour)[1]
            tf.debugging.assert_greater_equal(size, count, too_few)
        elif size < count:
            raise InputError(too_few)
        return [_columns(unroll, targets, slice(index, None, count)) for index in range(count)]


def _columns(unroll: Unroll, targets: Targets, columns: slice) -> tuple[Unroll, Targets]:
    return slice_environments(unroll, columns), tf.nest.map_structure(lambda rows: rows[:, columns], targets)


def _shaped_like(flat: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return tf.reshape(flat, tf.shape(rows))
