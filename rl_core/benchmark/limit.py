"""The speed limit: how fast a run would go if only its bare parts cost anything.

limit = cores × frames per step ÷ the CPU seconds of one step's emulation, acting pass and learning passes,
with the network in plain float32 Keras, measured with every core loaded.
"""

import contextlib
import functools
import math
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from rl_core.algorithm import Algorithm, Passes
from rl_core.cluster.process_pool import exit_with_parent
from rl_core.environments.factory import make_environments
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.devices import hide_gpus
from rl_core.settings.fields import override
from rl_core.settings.training import PLAIN, TrainingSettings
from rl_core.system.machine import configure_tensorflow

_ACTING_BATCH = 32
# Larger batches fall out of the cache, which would lower the limit for no good reason.
_LARGEST_BATCH, _LONGEST_UNROLL = 32, 20
_BARRIER_SECONDS = 600


class PartCosts(NamedTuple):
    """Holds the CPU seconds per step of emulation, acting and learning."""

    environment: float
    acting: float
    learning: float

    def limit(self, cores: int, frames_per_step: int) -> float:
        """Returns the speed limit in frames per second."""
        return cores * frames_per_step / sum(self)


def mean_costs(costs: list[PartCosts]) -> PartCosts:
    return PartCosts(*map(statistics.fmean, zip(*costs, strict=True)))


def measure_parts(
    algorithm: Algorithm, settings: TrainingSettings, cores: int, seconds_per_part: float
) -> PartCosts:
    """Times the parts in one single-threaded process for each core, all on the same part at once."""
    context = multiprocessing.get_context("spawn")  # Neither TensorFlow nor Reverb survives a fork.
    with ProcessPoolExecutor(cores, context, _start_worker, (context.Barrier(cores),)) as pool:
        return mean_costs(
            list(pool.map(functools.partial(_measure, algorithm, settings), [seconds_per_part] * cores))
        )


_barrier: Barrier


def _start_worker(barrier: Barrier) -> None:
    global _barrier
    _barrier = barrier
    exit_with_parent()
    hide_gpus()  # The limit is the CPU's.
    configure_tensorflow(op_threads=1)


def _measure(algorithm: Algorithm, settings: TrainingSettings, seconds: float) -> PartCosts:
    generator = np.random.default_rng(0)
    with contextlib.closing(make_environments(settings.environment, _ACTING_BATCH, seed=0)) as environments:
        spec = environments.spec
        emulating = _cost(lambda: environments.step(spec.action.random(generator, _ACTING_BATCH)), seconds)

    def inputs(shape: tuple[int, ...], dtype: tf.DType) -> tf.Tensor:
        return tf.cast(generator.integers(256, size=shape, dtype=np.uint8), dtype)

    policy = _plain_network(algorithm.make_network(spec, override(settings, **PLAIN)))
    shape, dtype = tuple(policy.input.shape[2:]), policy.input.dtype
    act, one_step = tf.function(policy), inputs((_ACTING_BATCH, 1, *shape), dtype)
    acting = _cost(lambda: act(one_step).numpy(), seconds)

    batch = (
        min(settings.acting.batch_size, _LARGEST_BATCH),
        min(settings.acting.unroll_length, _LONGEST_UNROLL),
    )
    steps = math.prod(batch)
    learning = _learning_cost(policy, inputs((*batch, *shape), dtype), algorithm.passes(settings), seconds)
    for side in algorithm.side_networks(spec, settings):
        learning += _learning_cost(
            side.layers, inputs((steps, *side.input_shape), tf.float32), side.passes, seconds
        )
    return PartCosts(emulating / _ACTING_BATCH, acting / _ACTING_BATCH, learning / steps)


def _learning_cost(
    network: tf.keras.layers.Layer, inputs: tf.Tensor, passes: Passes, seconds: float
) -> float:
    forward = tf.function(network)

    @tf.function
    def gradients(inputs: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(network(inputs)))
        return tape.gradient(loss, network.trainable_variables)

    calls = [
        (passes.forward_only, lambda: forward(inputs).numpy()),
        (passes.training, lambda: gradients(inputs)[0].numpy()),
    ]
    return sum(count * _cost(call, seconds) for count, call in calls if count)


def _plain_network(network: PolicyNetwork) -> tf.keras.Model:
    """Builds a plain Keras model of the network's torsos and cells alone, with one linear head.

    Its inputs are [B, T, ...], already channels last.
    """
    layers, body, shape = tf.keras.layers, network.body, network.body.encoder.encoded_shape
    inputs = tf.keras.Input(
        (None, *shape), dtype=tf.uint8 if network.spec.observation.is_pixels else tf.float32
    )
    scaled = layers.Rescaling(1 / 255)(tf.reshape(inputs, (-1, *shape)))
    towers = [torso(scaled) for torso in body.torsos]
    for index, core in enumerate(body.cores):
        sequences = tf.reshape(towers[index], (tf.shape(inputs)[0], -1, towers[index].shape[-1]))
        cell = type(core.cell).from_config(core.cell.get_config())
        towers[index] = layers.RNN(cell, return_sequences=True)(sequences)
    return tf.keras.Model(inputs, layers.Dense(network.spec.action.parameter_size + 1)(tf.concat(towers, -1)))


def _cost(call: Callable[[], object], seconds: float) -> float:
    """Returns the CPU seconds of one call, after a warm-up call."""
    call()
    _barrier.wait(_BARRIER_SECONDS)
    deadline, cpu_before, calls = time.monotonic() + seconds, time.process_time(), 0
    while not calls or time.monotonic() < deadline:
        call()
        calls += 1
    return (time.process_time() - cpu_before) / calls
