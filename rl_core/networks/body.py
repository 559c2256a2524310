"""Everything in a network before its heads."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import tensorflow as tf

from rl_core.environments.specs import ActionSpec, EnvironmentSpec
from rl_core.networks.core import LstmCore
from rl_core.networks.inputs import PIXEL_RULE, VECTOR_RULE, ObservationEncoder
from rl_core.networks.shards import in_shards
from rl_core.networks.torsos import make_torso
from rl_core.replicas import is_replicated
from rl_core.settings.training import NetworkSettings
from rl_core.trajectory import Step


class Features(NamedTuple):
    """Each is [T, B, F]. They are one tensor unless the critic is separate."""

    policy: tf.Tensor
    critic: tf.Tensor


class BodyParts(NamedTuple):
    """An algorithm may bring its own."""

    make_torso: Callable[[NetworkSettings, tuple[int, ...]], tf.keras.layers.Layer] = make_torso
    make_core: Callable[[int, ActionSpec], tf.keras.layers.Layer] = LstmCore


class Body(tf.keras.layers.Layer):
    """Observation encoder, torso and optional core. A separate critic has a second torso and core."""

    def __init__(self, spec: EnvironmentSpec, settings: NetworkSettings, parts: BodyParts) -> None:
        super().__init__()
        self._observation_shape = spec.observation.shape
        self._shards = settings.shards or 1
        self._tracks_observations = settings.normalise_observations == "running"
        rule = PIXEL_RULE if spec.observation.is_pixels else VECTOR_RULE
        self.encoder = ObservationEncoder(
            spec.observation, None if settings.normalise_observations == "off" else rule
        )
        towers = range(2 if settings.separate_critic else 1)
        with _precision(settings.mixed_precision):
            self.torsos = [parts.make_torso(settings, self.encoder.encoded_shape) for _ in towers]
        self.cores = [parts.make_core(settings.core_size, spec.action) for _ in towers if settings.recurrent]
        self.state_size = sum(core.state_size for core in self.cores)
        self._xla_features = (
            tf.function(self._torso_features, autograph=False, jit_compile=True) if settings.xla else None
        )

    def call(self, steps: Step, state: tf.Tensor) -> tuple[Features, tf.Tensor]:
        """Maps steps [T, B] and the state before them [B, state_size] to features and the state after."""
        length = steps.observation.shape[0]
        observations = tf.reshape(steps.observation, (-1, *self._observation_shape))
        shards = self._shards if length > 1 else 1  # Actors are side by side already.
        torso = self._xla_features if self._xla_features and is_replicated() else self._torso_features
        flat = tf.split(in_shards(torso, observations, shards), len(self.torsos), axis=-1)
        features = [tf.reshape(rows, (length, -1, rows.shape[-1])) for rows in flat]
        if self.cores:
            towers = zip(self.cores, features, tf.split(state, len(self.cores), axis=-1), strict=True)
            outputs = [core(rows, steps, part) for core, rows, part in towers]
            features = [rows for rows, _ in outputs]
            state = tf.concat([part for _, part in outputs], axis=-1)
        return Features(policy=features[0], critic=features[-1]), state

    def _torso_features(self, observations: tf.Tensor) -> tf.Tensor:
        inputs = self.encoder(observations)
        return tf.concat([tf.cast(torso(inputs), tf.float32) for torso in self.torsos], axis=-1)

    def track_observations(self, steps: Step) -> None:
        """Updates running statistics, if there are any, from the steps of a fresh unroll."""
        if self._tracks_observations:
            self.encoder.update_statistics(steps.observation[1:])


@contextlib.contextmanager
def _precision(name: str) -> Iterator[None]:
    """Layers made in the block compute in that type, and keep float32 weights."""
    before = tf.keras.mixed_precision.global_policy()
    tf.keras.mixed_precision.set_global_policy(before if name == "off" else f"mixed_{name}")
    try:
        yield
    finally:
        tf.keras.mixed_precision.set_global_policy(before)
