"""An algorithm's learner as a `TFAgent`."""

import functools
from typing import Any, ClassVar

import keras
import tensorflow as tf
from tf_agents.agents import TFAgent
from tf_agents.agents.tf_agent import LossInfo
from tf_agents.trajectories import TimeStep, Trajectory

from rl_core.adapters.policy import NetworkPolicy
from rl_core.adapters.specs import observation_leaves, spec_for_networks
from rl_core.api import Library, first_release_preset
from rl_core.environments import nests
from rl_core.environments.layout import LARGEST_UNSCALED, interpreted, needs_scale
from rl_core.environments.specs import BoxActions, DiscreteActions
from rl_core.errors import InputError
from rl_core.networks.packing import pack, unpack
from rl_core.ops.replicas import Metrics
from rl_core.settings.fields import flat_values, options
from rl_core.settings.training import FIRST_RELEASE_LAYOUT, NetworkSettings, TrainingSettings
from rl_core.system.machine import allotted_cpus, keep_float32
from rl_core.system.plugins import Factory, named
from rl_core.training.resolve import resolve
from rl_core.trajectory import Step, Unroll


class LearnerAgent(TFAgent):
    """Wraps an algorithm's learner as a `TFAgent`.

    `train` takes trajectories [B, unroll_length + 1] from `collect_policy`, which may cross episodes.

    `policy` is greedy. `LossInfo.extra` holds the metrics that the launcher logs.
    """

    library: ClassVar[Library]

    def __init__(
        self,
        time_step_spec: TimeStep,
        action_spec: Any,
        network: str | Factory | None = None,
        *,
        preset: str | None = None,
        anneal_steps: int | None = None,
        train_step_counter: tf.Variable | None = None,
        **settings: Any,
    ) -> None:
        """Builds the network, the learner and both policies.

        Args:
            time_step_spec: of any environment. Its observation may be a nest, with a mask under action_mask.
            action_spec: a bounded array, or a nest of them.
            network: a torso's name, or a function that makes a new Keras layer.
            preset: the packaged flagfile to start from. Default: atari on Atari, cartpole for a Discrete
                action and pendulum for a Box, and default for nests and all other spaces.
            anneal_steps: the calls of `train` over which the learning rate falls to 0. Default: it stays.
            train_step_counter: counts those calls. Default: a new variable.
            settings: `seed`, `unroll_length`, and any flag of the network, optimiser, rewards or loss.
        """
        self._refuse_what_cannot_work(anneal_steps, settings)
        spec = spec_for_networks(time_step_spec.observation, action_spec)
        if "seed" in settings:
            keras.utils.set_random_seed(settings["seed"])
        algorithm, gpus = self.library.algorithm, int("GPU" in tf.Variable(0.0).device)
        keep_float32()
        with named(network, "network") as name:
            values = {"anneal_learning_rate": anneal_steps is not None} | settings
            # A program's checkpoints record no settings, so its agent must stay the one that it always made.
            if not spec.observation.leaves and isinstance(spec.action, DiscreteActions | BoxActions):
                preset = preset or first_release_preset(spec)
                if name in (None, "mlp") and not interpreted(spec.observation, NetworkSettings()).is_image:
                    values.setdefault("observation_layout", FIRST_RELEASE_LAYOUT)
            self.settings: Any = resolve(
                self.library.settings(spec, preset, name, **values), spec, allotted_cpus(), gpus=gpus
            )
            _refuse_what_needs_our_loop(self.settings, self.library.defaults)
            self.network = algorithm.make_network(spec, self.settings)
            self.learner: Any = algorithm.make_learner(self.network, self.settings)
        self._anneal_steps = anneal_steps
        if train_step_counter is None:
            train_step_counter = tf.Variable(0, dtype=tf.int64, trainable=False)
        super().__init__(
            time_step_spec,
            action_spec,
            policy=NetworkPolicy(self.network, True, time_step_spec, action_spec),
            collect_policy=NetworkPolicy(self.network, False, time_step_spec, action_spec),
            train_sequence_length=self.settings.acting.unroll_length + 1,
            train_step_counter=train_step_counter,
        )

    def _update(self, unroll: Unroll, budget_spent: tf.Tensor) -> Metrics:
        """Learns from the batch, within a graph. The metrics include `loss`."""
        raise NotImplementedError

    def _evaluate_loss(self, unroll: Unroll) -> tuple[tf.Tensor, Metrics]:
        return self.learner.loss(unroll)

    def _train(self, experience: Trajectory, weights: tf.Tensor | None = None) -> LossInfo:
        unroll, calls = self._as_unroll(experience, weights), self.train_step_counter
        spent = tf.cast(calls, tf.float32) / self._anneal_steps if self._anneal_steps else tf.constant(0.0)
        if normaliser := self.learner.reward_normaliser:
            normaliser.observe(unroll)
        self._warn_of_scale(unroll)
        metrics = self._update(unroll, spent)
        if self.settings.model.normalise_observations == "random_play":
            # There is no environment here to play in, so the first batch stands in.
            encoder = self.network.body.encoder
            is_first = tf.equal(encoder.moments.count, 0)
            tf.cond(is_first, lambda: encoder.update_statistics(unroll.steps.observation), lambda: None)
        for name, value in metrics.items():
            tf.summary.scalar(name, value, step=tf.cast(calls, tf.int64))
        calls.assign_add(1)
        return LossInfo(metrics["loss"], metrics)

    def _loss(
        self, experience: Trajectory, weights: tf.Tensor | None = None, training: bool = False
    ) -> LossInfo:
        return LossInfo(*self._evaluate_loss(self._as_unroll(experience, weights)))

    def _warn_of_scale(self, unroll: Unroll) -> None:
        """Warns at the first call if a leaf's values are far from the scale that its spec alone suggests."""
        spec = self.network.spec.observation
        if self.settings.model.observation_scale:
            return
        for leaf, values in zip(spec.all_leaves, unpack(spec, unroll.steps.observation), strict=True):
            if leaf in spec.inputs and needs_scale(leaf.spec):
                peak = tf.reduce_max(tf.abs(tf.cast(values, tf.float32)))
                is_off = (peak > LARGEST_UNSCALED) != leaf.spec.is_pixels
                message = (
                    f"Warning: {nests.name_of('observation', leaf.path)} is divided by {leaf.spec.divisor}. "
                    "Pass observation_scale to the agent, since its largest value so far is"
                )
                warn = functools.partial(tf.print, message, peak)
                tf.cond(is_off & tf.equal(self.train_step_counter, 0), warn, tf.no_op)

    def _as_unroll(self, experience: Trajectory, weights: tf.Tensor | None) -> Unroll:
        if weights is not None:
            raise InputError("These losses weigh all trajectories alike. Call the agent without weights.")
        shape = tuple(experience.step_type.shape)
        if len(shape) != 2 or shape[1] != self.train_sequence_length:
            raise InputError(
                f"Trajectories must have shape [batch, {self.train_sequence_length}], the agent's "
                f"train_sequence_length, but have {list(shape)}. Change the buffer, or unroll_length."
            )
        spec = self.network.spec.observation
        packed = pack(spec, observation_leaves(spec, experience.observation))
        return to_unroll(experience._replace(observation=packed), spec.dtype)

    def _refuse_what_cannot_work(self, anneal_steps: int | None, settings: dict[str, Any]) -> None:
        if tf.distribute.get_strategy().num_replicas_in_sync > 1:
            raise InputError("This agent does not sum gradients over replicas. Make it outside the strategy.")
        if anneal_steps is not None and anneal_steps < 1:
            raise InputError(f"anneal_steps={anneal_steps} must be at least 1, or None for a constant rate.")
        if settings.get("anneal_learning_rate") and anneal_steps is None:
            raise InputError("To anneal the learning rate, pass anneal_steps.")
        defaults = self.library.defaults
        for setting in options(defaults):
            is_of_loop = getattr(defaults, setting.group).configures_loop and not setting.scope.agent_argument
            if setting.name in settings and is_of_loop:
                raise InputError(
                    f"In TF-Agents your loop decides {setting.name}, not the agent. Leave it out."
                )


def _refuse_what_needs_our_loop(settings: TrainingSettings, defaults: TrainingSettings) -> None:
    asked, usual = flat_values(settings), flat_values(defaults)
    if any(asked.get(name) != usual.get(name) for name in ("bonus", "bonus_scaling", "centre_bonus")):
        raise InputError(
            f"The preset has --bonus={asked['bonus']}, which this agent cannot run. Choose another, and "
            "add the bonus to the rewards in your own loop."
        )
    for name in ("a3c", "hindsight", "arms"):
        if asked.get(name) != usual.get(name):
            raise InputError(f"The preset sets --{name}, which this agent cannot run. Choose another.")


def to_unroll(experience: Trajectory, observation_dtype: Any) -> Unroll:
    """Converts a batch of TF-Agents trajectories to a time-major `Unroll`.

    A trajectory's row holds what followed its observation, and a step holds what led to it.
    """
    rows = tf.nest.map_structure(lambda field: tf.experimental.numpy.swapaxes(field, 0, 1), experience)
    info = rows.policy_info
    if "state" in info:
        state, action, reward = info["state"]["core"][0], info["state"]["prev_action"], info["reward"]
    else:  # Only a recurrent core reads what led to row 0.
        state, action, reward = tf.zeros((tf.shape(rows.reward)[1], 0)), info["draw"], rows.reward
    steps = Step(
        step_type=rows.step_type,
        observation=tf.cast(rows.observation, observation_dtype),
        prev_action=tf.concat([action[:1], info["draw"][:-1]], axis=0),
        reward=tf.concat([reward[:1], rows.reward[:-1]], axis=0),
        discount=tf.concat([tf.ones_like(rows.discount[:1]), rows.discount[:-1]], axis=0),
    )
    only_for_logs: dict[str, Any] = dict.fromkeys(Unroll._fields[3:]) | {"extras": {}}
    return Unroll(steps, info["behaviour"][:-1], state, **only_for_logs)
