"""Everything in a network before its heads."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import tensorflow as tf

from rl_core.environments.specs import ActionSpec, EnvironmentSpec
from rl_core.networks.cpu_kernels import in_shards, suits_blocks, through_blocks
from rl_core.networks.encoder import PIXEL_RULE, VECTOR_RULE, ObservationEncoder
from rl_core.networks.recurrent import LstmCore
from rl_core.networks.torsos import make_torso, takes_halved_images
from rl_core.ops.replicas import is_replicated
from rl_core.settings.training import NetworkSettings
from rl_core.trajectory import Step


class Features(NamedTuple):
    """The inputs of the heads, each [T, B, F]. They are one tensor unless the critic is separate."""

    policy: tf.Tensor
    critic: tf.Tensor


class BodyParts(NamedTuple):
    """The factories of a body's torso and core. An algorithm may bring its own."""

    make_torso: Callable[[NetworkSettings, tuple[int, ...]], tf.keras.layers.Layer] = make_torso
    make_core: Callable[[int, ActionSpec], tf.keras.layers.Layer] = LstmCore


class Body(tf.keras.layers.Layer):
    """Chains the observation encoder, torso and optional core.

    A separate critic has its own torso and core.
    """

    def __init__(self, spec: EnvironmentSpec, settings: NetworkSettings, parts: BodyParts) -> None:
        super().__init__()
        self._observation_shape = spec.observation.shape
        self._shards = settings.shards or 1
        self._tracks_observations = settings.normalise_observations == "running"
        rule = PIXEL_RULE if spec.observation.is_pixels else VECTOR_RULE
        self.encoder = ObservationEncoder(
            spec.observation,
            None if settings.normalise_observations == "off" else rule,
            halves=takes_halved_images(settings, spec.observation),
        )
        towers = range(2 if settings.separate_critic else 1)
        with _precision(settings.mixed_precision):
            self.torsos = [parts.make_torso(settings, self.encoder.encoded_shape) for _ in towers]
        self.cores = [parts.make_core(settings.core_size, spec.action) for _ in towers if settings.recurrent]
        self.state_size = sum(core.state_size for core in self.cores)
        self._is_convolutional = spec.observation.is_image and settings.network != "mlp"
        self._takes_blocks = not settings.xla and suits_blocks(spec.observation, self.torsos[0])
        if self._takes_blocks:  # That route calls the torso's layers one by one, which would not build it.
            for torso in self.torsos:
                torso(tf.zeros((1, *self.encoder.encoded_shape)))
        self._xla_features = (
            tf.function(self._torso_features, autograph=False, jit_compile=True) if settings.xla else None
        )

    def call(self, steps: Step, state: tf.Tensor, bootstraps: bool = False) -> tuple[Features, tf.Tensor]:
        """Maps steps [T, B] and the state before them [B, state_size] to features and the state after.

        With `bootstraps`, the last row serves only as a target, so the torso skips its backward pass.
        """
        length = steps.observation.shape[0]
        observations = tf.reshape(steps.observation, (-1, *self._observation_shape))
        shards = self._shards if length > 1 else 1  # Actors are side by side already.
        torso = self._xla_features if self._xla_features and is_replicated() else self._torso_features
        if bootstraps and self._is_convolutional and (size := steps.observation.shape[1]):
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
            statistics = None if encoder.moments is None else (encoder.centre, encoder.scale)
            return tf.concat(through_blocks(self.torsos, observations, statistics), axis=-1)
        inputs = self.encoder(observations)
        return tf.concat([tf.cast(torso(inputs), tf.float32) for torso in self.torsos], axis=-1)

    def track_observations(self, steps: Step) -> None:
        """Updates running statistics, if there are any, from the steps of a fresh unroll."""
        if self._tracks_observations:
            self.encoder.update_statistics(steps.observation[1:])


@contextlib.contextmanager
def _precision(name: str) -> Iterator[None]:
    """Makes layers created in the block compute in the named type, and keep float32 weights."""
    before = tf.keras.mixed_precision.global_policy()
    tf.keras.mixed_precision.set_global_policy(before if name == "off" else f"mixed_{name}")
    try:
        yield
    finally:
        tf.keras.mixed_precision.set_global_policy(before)
