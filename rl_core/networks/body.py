"""Everything in a network before its heads."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import keras
import tensorflow as tf

from rl_core.environments.layout import interpreted
from rl_core.environments.specs import ActionSpec, EnvironmentSpec, ObservationSpec
from rl_core.networks.actions import mask_parameters
from rl_core.networks.cpu_kernels import from_served, in_shards, suits_blocks, through_blocks
from rl_core.networks.encoder import (
    PIXEL_RULE,
    VECTOR_RULE,
    Encoder,
    NestEncoder,
    ObservationEncoder,
    make_encoder,
)
from rl_core.networks.nest_torsos import PicturesAndRest
from rl_core.networks.packing import action_mask
from rl_core.networks.recurrent import LstmCore
from rl_core.networks.torsos import make_torso, mlp, takes_halved_images
from rl_core.networks.user_torsos import user_torso
from rl_core.ops.replicas import is_replicated, sum_over_replicas
from rl_core.settings.training import NetworkSettings
from rl_core.stack import Layer, as_tf_variable
from rl_core.trajectory import Step

_JOINING_WIDTH = 256


class Features(NamedTuple):
    """The inputs of the heads, each [T, B, F]. They are one tensor unless the critic is separate."""

    policy: tf.Tensor
    critic: tf.Tensor


class BodyParts(NamedTuple):
    """The factories of a body's torso and core. An algorithm may bring its own."""

    make_torso: Callable[[NetworkSettings, tuple[int, ...]], keras.layers.Layer] = make_torso
    make_core: Callable[[int, ActionSpec], keras.layers.Layer] = LstmCore


class Body(Layer):
    """Chains the observation encoder, torso and optional core.

    A separate critic has its own torso and core.
    """

    def __init__(self, spec: EnvironmentSpec, settings: NetworkSettings, parts: BodyParts) -> None:
        super().__init__()
        seen = interpreted(spec.observation, settings)
        self._spec = spec
        self._tracks_observations = settings.normalise_observations == "running"
        pictures = picture_leaves(seen, settings)

        def encode(leaf: ObservationSpec) -> ObservationEncoder:
            rule = PIXEL_RULE if leaf.divisor == 255 else VECTOR_RULE
            halves = (leaf in pictures or not seen.leaves) and takes_halved_images(settings, leaf)
            return ObservationEncoder(
                leaf, None if settings.normalise_observations == "off" else rule, halves
            )

        self.encoder = make_encoder(seen, encode)
        towers = range(2 if settings.separate_critic else 1)
        with _precision(settings.mixed_precision):
            self.torsos = [_torso(seen, self.encoder, settings, parts) for _ in towers]
        # Keras counts an activity loss at each call, so such a torso takes its batch in one piece.
        self._has_losses = bool(self.torsos[0].losses)
        self._shards = 1 if self._has_losses else settings.shards or 1
        self.cores = [parts.make_core(settings.core_size, spec.action) for _ in towers if settings.recurrent]
        self.state_size = sum(core.state_size for core in self.cores)
        self._skips_last_row = seen.is_image and settings.network != "mlp" and not self._has_losses
        self._takes_blocks = not settings.xla and suits_blocks(seen, self.torsos[0])
        if self._takes_blocks:  # That route calls the torso's layers one by one, which would not build it.
            for torso in self.torsos:
                torso(tf.zeros((1, *self.encoder.encoded_shape)))
        self._xla_features = (
            tf.function(self._torso_features, autograph=False, jit_compile=True)
            if settings.xla and not self._has_losses
            else None
        )

    def call(self, steps: Step, state: tf.Tensor, bootstraps: bool = False) -> tuple[Features, tf.Tensor]:
        """Maps steps [T, B] and the state before them [B, state_size] to features and the state after.

        With `bootstraps`, the last row serves only as a target, so the torso skips its backward pass.
        """
        length, size = tf.nest.flatten(steps.observation)[0].shape[:2]
        observations = tf.nest.map_structure(lambda x: tf.reshape(x, (-1, *x.shape[2:])), steps.observation)
        observations = from_served(self._spec.observation, observations)
        shards = self._shards if length > 1 else 1  # Actors are side by side already.
        torso = self._xla_features if self._xla_features and is_replicated() else self._torso_features
        if bootstraps and self._skips_last_row and size:
            last = tf.stop_gradient(torso(observations[-size:]))
            joined = tf.concat([in_shards(torso, observations[:-size], shards), last], axis=0)
        else:
            joined = in_shards(torso, observations, shards)
        flat = tf.split(joined, len(self.torsos), axis=-1)
        features = [tf.reshape(rows, (length, -1, rows.shape[-1])) for rows in flat]
        if self.cores:
            towers = zip(self.cores, features, tf.split(state, len(self.cores), axis=-1), strict=True)
            outputs = [core(rows, steps, part) for core, rows, part in towers]
            features = [rows for rows, _ in outputs]
            state = tf.concat([part for _, part in outputs], axis=-1)
        return Features(policy=features[0], critic=features[-1]), state

    def _torso_features(self, observations: tf.Tensor) -> tf.Tensor:
        # Exports have no fixed batch size. They keep the plain route, whose ops every runtime has.
        if self._takes_blocks and observations.shape[0]:
            encoder = self.encoder
            assert isinstance(encoder, ObservationEncoder)
            statistics = None if encoder.moments is None else (encoder.centre, encoder.scale)
            return tf.concat(through_blocks(self.torsos, observations, statistics), axis=-1)
        inputs = self.encoder(observations)
        return tf.concat([tf.cast(torso(inputs), tf.float32) for torso in self.torsos], axis=-1)

    def masked(self, parameters: tf.Tensor, steps: Step) -> tf.Tensor:
        """Returns a policy head's output, with no probability for the actions that `steps` do not allow."""
        spec = self._spec
        if not spec.observation.mask_leaves:
            return parameters
        return mask_parameters(spec.action, parameters, action_mask(spec.observation, steps.observation))

    def penalised(self, loss: tf.Tensor) -> tf.Tensor:
        """Adds the losses of the torso's layers, such as regularisers', from the pass that was just made."""
        if not self._has_losses:
            return loss
        penalty = tf.add_n(
            [tf.cast(tf.reduce_sum(x), tf.float32) for torso in self.torsos for x in torso.losses]
        )
        return loss + sum_over_replicas(penalty) / tf.distribute.get_strategy().num_replicas_in_sync

    def constrain(self) -> None:
        """Applies the constraints of the torso's weights, as Keras's optimisers do after each step."""
        for weight in [weight for torso in self.torsos for weight in torso.trainable_weights]:
            if weight.constraint is not None:
                as_tf_variable(weight).assign(weight.constraint(tf.convert_to_tensor(as_tf_variable(weight))))

    def track_observations(self, steps: Step) -> None:
        """Updates running statistics, if there are any, from the steps of a fresh unroll."""
        if self._tracks_observations:
            self.encoder.update_statistics(steps.observation[1:])


def picture_leaves(spec: ObservationSpec, settings: NetworkSettings) -> list[ObservationSpec]:
    """Returns the leaves that a built-in convolutional torso takes: the images, or else any boards."""
    if (settings.network or "mlp") == "mlp" or ":" in (settings.network or ""):
        return []
    leaves = [leaf.spec for leaf in spec.inputs]
    return [leaf for leaf in leaves if leaf.is_image] or [leaf for leaf in leaves if leaf.picture_shape]


def _torso(
    spec: ObservationSpec, encoder: Encoder, settings: NetworkSettings, parts: BodyParts
) -> keras.layers.Layer:
    if not isinstance(encoder, NestEncoder):
        return parts.make_torso(settings, encoder.encoded_shape)
    shapes, pictures = encoder.leaf_shapes, picture_leaves(spec, settings)
    if settings.network and ":" in settings.network:
        leaves = [(leaf.path, shape) for leaf, shape in zip(spec.inputs, shapes, strict=True)]
        return user_torso(settings.network, encoder.encoded_shape, leaves)
    if not pictures:
        return parts.make_torso(settings, encoder.encoded_shape)
    branches = PicturesAndRest(
        shapes,
        [leaf.spec in pictures for leaf in spec.inputs],
        lambda shape: parts.make_torso(settings, shape),
        lambda: mlp(settings.mlp_sizes, settings.mlp_activation or "tanh", settings.initializer),
    )
    # Heads are linear, so without one more layer no action could depend on two leaves together.
    return keras.Sequential(
        [branches, mlp([_JOINING_WIDTH] * (len(shapes) > 1), "relu", settings.initializer)]
    )


@contextlib.contextmanager
def _precision(name: str) -> Iterator[None]:
    """Makes layers created in the block compute in the named type, and keep float32 weights."""
    before = keras.mixed_precision.global_policy()
    keras.mixed_precision.set_global_policy(before if name == "off" else f"mixed_{name}")
    try:
        yield
    finally:
        keras.mixed_precision.set_global_policy(before)
