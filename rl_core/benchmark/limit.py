"""The speed limit: how fast a run would go if only its bare parts cost anything.

limit = cores × frames per step ÷ the CPU seconds of one step's emulation, acting pass and learning passes,
with the network in plain float32 Keras, measured with every core loaded.
"""

import contextlib
import multiprocessing
import signal
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from rl_core.algorithm import Passes
from rl_core.environments.factory import make_environments
from rl_core.environments.specs import EnvironmentSpec
from rl_core.networks.inputs import ObservationEncoder
from rl_core.networks.torsos import make_torso
from rl_core.runtime import configure_tensorflow
from rl_core.settings.training import TrainingSettings

_ACTING_BATCH = 32
_BARRIER_SECONDS = 600


class PartCosts(NamedTuple):
    """CPU seconds per step."""

    environment: float
    acting: float
    forward: float
    training: float

    def learning(self, passes: Passes) -> float:
        return passes.training * self.training + passes.forward_only * self.forward

    def limit(self, passes: Passes, cores: int, frames_per_step: int) -> float:
        """In frames per second."""
        return cores * frames_per_step / (self.environment + self.acting + self.learning(passes))


def mean_costs(costs: list[PartCosts]) -> PartCosts:
    return PartCosts(*map(statistics.fmean, zip(*costs, strict=True)))


def measure_parts(settings: TrainingSettings, cores: int, seconds_per_part: float) -> PartCosts:
    """Times the parts in one single-threaded process for each core, all on the same part at once."""
    context = multiprocessing.get_context("spawn")  # Neither TensorFlow nor Reverb survives a fork.
    with ProcessPoolExecutor(cores, context, _start_worker, (context.Barrier(cores),)) as pool:
        return mean_costs(list(pool.map(_measure, [settings] * cores, [seconds_per_part] * cores)))


_barrier: Barrier


def _start_worker(barrier: Barrier) -> None:
    global _barrier
    _barrier = barrier
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    configure_tensorflow(op_threads=1)


def _measure(settings: TrainingSettings, seconds: float) -> PartCosts:
    generator = np.random.default_rng(0)
    with contextlib.closing(make_environments(settings.environment, _ACTING_BATCH, seed=0)) as environments:
        spec = environments.spec
        emulating = _cost(lambda: environments.step(spec.action.random(generator, _ACTING_BATCH)), seconds)

    network, example = _plain_network(spec, settings)
    forward = tf.function(network)

    @tf.function
    def gradients(inputs: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(network(inputs)))
        return tape.gradient(loss, network.trainable_variables)

    def inputs(batch_size: int, length: int) -> tf.Tensor:
        return tf.cast(
            generator.integers(256, size=(batch_size, length, *example.shape[1:]), dtype=np.uint8),
            example.dtype,
        )

    batch_size, length = settings.acting.batch_size, settings.acting.unroll_length
    one_step, unroll = inputs(_ACTING_BATCH, 1), inputs(batch_size, length)
    return PartCosts(
        environment=emulating / _ACTING_BATCH,
        acting=_cost(lambda: forward(one_step).numpy(), seconds) / _ACTING_BATCH,
        forward=_cost(lambda: forward(unroll).numpy(), seconds) / (batch_size * length),
        training=_cost(lambda: gradients(unroll)[0].numpy(), seconds) / (batch_size * length),
    )


def _plain_network(spec: EnvironmentSpec, settings: TrainingSettings) -> tuple[tf.keras.Model, tf.Tensor]:
    """A network from [B, T, ...] inputs, already channels last, to one linear head; and an example input."""
    layers, observation = tf.keras.layers, spec.observation
    example = ObservationEncoder(observation, normalise=False)(
        tf.zeros((1, *observation.shape), observation.dtype)
    )
    example = tf.cast(example, tf.uint8 if observation.is_pixels else tf.float32)
    shape = tuple(example.shape[1:])
    inputs = tf.keras.Input((None, *shape), dtype=example.dtype)
    scaled = layers.Rescaling(1 / 255)(tf.reshape(inputs, (-1, *shape)))
    towers = []
    for _ in range(2 if settings.model.separate_critic else 1):
        features = make_torso(settings.model, shape)(scaled)
        if settings.model.recurrent:
            sequences = tf.reshape(features, (tf.shape(inputs)[0], -1, features.shape[-1]))
            features = layers.LSTM(settings.model.lstm_size, return_sequences=True)(sequences)
        towers.append(features)
    return tf.keras.Model(
        inputs, layers.Dense(spec.action.parameter_size + 1)(tf.concat(towers, -1))
    ), example


def _cost(call: Callable[[], object], seconds: float) -> float:
    """CPU seconds for one call, once it is warm."""
    call()
    _barrier.wait(_BARRIER_SECONDS)
    deadline, cpu_before, calls = time.monotonic() + seconds, time.process_time(), 0
    while not calls or time.monotonic() < deadline:
        call()
        calls += 1
    return (time.process_time() - cpu_before) / calls
