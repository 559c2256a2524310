"""The speed limit: how fast a run would go if only its bare parts cost anything.

limit = cores × frames per step ÷ the CPU seconds of one step's emulation, acting pass and learning passes,
with the network in plain float32 Keras, measured with every core loaded.
"""

import contextlib
import functools
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from rl_core.algorithm import Algorithm, Passes
from rl_core.cluster.process_pool import exit_with_parent
from rl_core.environments.factory import make_environments
from rl_core.environments.random_play import random_step
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.devices import hide_gpus
from rl_core.settings.fields import override
from rl_core.settings.training import PLAIN, TrainingSettings
from rl_core.system.machine import configure_tensorflow
from rl_core.system.streams import divert_native_stderr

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
    with (
        divert_native_stderr(Path(os.devnull)),  # Workers inherit it, and TensorFlow prints as they load it.
        ProcessPoolExecutor(cores, context, _start_worker, (context.Barrier(cores),)) as pool,
    ):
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
        emulating = _cost(lambda: random_step(environments, generator), seconds)

    def inputs(shape: tuple[int, ...], dtype: tf.DType) -> tf.Tensor:
        return tf.cast(generator.integers(256, size=shape, dtype=np.uint8), dtype)

    network = algorithm.make_network(spec, override(settings, **PLAIN))
    policy, shape = PlainNetwork(network), network.body.encoder.encoded_shape
    dtype = tf.uint8 if spec.observation.is_pixels else tf.float32
    act, one_step = tf.function(policy), inputs((_ACTING_BATCH, 1, *shape), dtype)
    policy(one_step)  # Creates its weights.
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


def _learning_cost(network: keras.layers.Layer, inputs: tf.Tensor, passes: Passes, seconds: float) -> float:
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


class PlainNetwork(keras.Model):
    """A plain Keras model of a network's torsos and cells alone, with one linear head.

    Its inputs are [B, T, ...], already channels last.
    """

    def __init__(self, network: PolicyNetwork) -> None:
        super().__init__()
        cells = [type(core.cell).from_config(core.cell.get_config()) for core in network.body.cores]
        self.torsos = list(network.body.torsos)
        self.cores = [keras.layers.RNN(cell, return_sequences=True) for cell in cells]
        self.head = keras.layers.Dense(network.spec.action.parameter_size + 1)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        scaled = tf.cast(tf.reshape(inputs, (-1, *inputs.shape[2:])), tf.float32) * (1 / 255)
        towers = [torso(scaled) for torso in self.torsos]
        for index, core in enumerate(self.cores):
            towers[index] = core(tf.reshape(towers[index], (*inputs.shape[:2], -1)))
        return self.head(tf.concat(towers, -1))


def _cost(call: Callable[[], object], seconds: float) -> float:
    """Returns the CPU seconds of one call, after a warm-up call."""
    call()
    _barrier.wait(_BARRIER_SECONDS)
    deadline, cpu_before, calls = time.monotonic() + seconds, time.process_time(), 0
    while not calls or time.monotonic() < deadline:
        call()
        calls += 1
    return (time.process_time() - cpu_before) / calls
