"""Shares a learner's step among devices, so that it makes the update that one device would."""

import itertools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from rl_core.ops.compiled import Compiled
from rl_core.trajectory import Unroll, slice_environments

Metrics = dict[str, tf.Tensor]

HOST = "/CPU:0"


def is_replicated() -> bool:
    """Returns whether the code being traced is one of several replicas."""
    context = tf.distribute.get_replica_context()
    return context is not None and context.num_replicas_in_sync > 1


def sum_over_replicas(tensors: Any) -> Any:
    """Sums each tensor of a nest. Gradients reach each replica's own term only, so they sum to the whole."""
    if not is_replicated():
        return tensors
    own = tf.nest.map_structure(tf.stop_gradient, tensors)
    totals = tf.distribute.get_replica_context().all_reduce("SUM", own)
    # x − x is exactly 0, so all replicas get the same bits and their weights never drift apart.
    return tf.nest.map_structure(lambda x, constant, total: total + (x - constant), tensors, own, totals)


def own_seed(seed: tf.Tensor) -> tf.Tensor:
    """Derives from `seed` one that differs in each replica."""
    if not is_replicated():
        return seed
    return tf.random.fold_in(seed, tf.distribute.get_replica_context().replica_id_in_sync_group)


def compile_step(
    step: Callable[..., Metrics], network: keras.Model, xla: bool | None, serial: bool = False
) -> Any:
    """Compiles `step` as a tf.function, with XLA if `xla` is set and there is one device.

    XLA cannot compile a sum over devices, so with several the network compiles its torso alone. With
    `serial`, one thread of the CPU runs the ops in turn, which suits small ones.
    """
    compiles_whole_step = bool(xla) and network.distribute_strategy.num_replicas_in_sync == 1
    return Compiled(step, serial and not xla, jit_compile=compiles_whole_step or None)


def run_on_replicas(
    step: Callable[..., Metrics], network: keras.Model, unroll: Unroll, *others: Any
) -> Metrics:
    """Runs `step` with the environments split among the replicas, and returns its metrics.

    `others` hold scalars, or tensors [T, B].
    """
    strategy = network.distribute_strategy
    if (count := strategy.num_replicas_in_sync) == 1:
        return step(unroll, *others)
    size = unroll.behaviour.shape[1]
    edges = [index * size // count for index in range(count + 1)]
    columns = [slice(*pair) for pair in itertools.pairwise(edges)]

    def share(context: tf.distribute.experimental.ValueContext) -> Any:
        own = columns[context.replica_id_in_sync_group]
        rest = tf.nest.map_structure(lambda x: x[:, own] if x.shape.rank else x, others)
        return slice_environments(unroll, own), *rest

    shares = strategy.experimental_distribute_values_from_function(share)
    metrics = strategy.experimental_local_results(strategy.run(step, shares))
    # Means and sums are over the whole batch already.
    maxima = {name: tf.reduce_max([m[name] for m in metrics]) for name in metrics[0] if name.endswith("_max")}
    return metrics[0] | maxima
