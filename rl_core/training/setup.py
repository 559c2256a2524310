"""Checks the requested settings against the environment and the machine, and builds the networks."""

import contextlib
from typing import NamedTuple

import tensorflow as tf

from rl_core.algorithm import Algorithm, Learner, N, S
from rl_core.environments.factory import describe_environment
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.devices import Devices, choose_devices
from rl_core.settings.fields import override
from rl_core.settings.training import PLAIN, TrainingSettings
from rl_core.system.machine import allotted_cpus, allotted_memory, configure_tensorflow
from rl_core.system.watchdog import watch_main_thread
from rl_core.training.resolve import resolve
from rl_core.transport.reverb.listening import require_usable


class Setup(NamedTuple):
    """Holds everything that a run needs except a folder."""

    algorithm: Algorithm
    settings: TrainingSettings
    """Resolved, so nothing after this changes them."""
    network: PolicyNetwork
    learner: Learner

    def rebuilt(self, settings: TrainingSettings) -> "Setup":
        """Returns a new network and learner on the same devices, for resolved `settings` and their seed."""
        network = _new_network(self.algorithm, self.network.spec, settings, self.network.scope())
        return Setup(self.algorithm, settings, network, self.algorithm.make_learner(network, settings))


def set_up(algorithm: Algorithm, requested: TrainingSettings) -> Setup:
    """Resolves the settings, and builds the network and the learner. It refuses what cannot work."""
    settings, network = prepare(algorithm, requested)
    return Setup(algorithm, settings, network, algorithm.make_learner(network, settings))


def prepare(algorithm: Algorithm[S, N], requested: S) -> tuple[S, N]:
    """Returns the resolved settings, and the network with its first weights on the devices that learn."""
    requested.require_within(allotted_memory())
    devices = choose_devices(requested.run)
    settings, network = _resolve_and_build(algorithm, requested, devices)
    require_usable(settings.acting.listen, settings.acting.port)
    if devices.size > (size := settings.environments_per_step):
        raise InputError(
            f"A step takes {size} unrolls, too few for {devices.size} devices. Raise --batch_size, or "
            "lower --replicas."
        )
    return settings, network


def prepare_on_cpu(algorithm: Algorithm[S, N], requested: S) -> tuple[S, N]:
    """Returns the resolved settings and the network, as `prepare` does, but on the CPU.

    It is for a process that only acts, or that checks a run which others will train.
    """
    return _resolve_and_build(algorithm, override(requested, **PLAIN), Devices("CPU", 1))


def _resolve_and_build(algorithm: Algorithm[S, N], requested: S, devices: Devices) -> tuple[S, N]:
    watch_main_thread(requested.run.stall_seconds)
    spec = describe_environment(requested.environment)
    settings = resolve(requested, spec, allotted_cpus(), algorithm.passes(requested).training, devices.gpus)
    assert settings.run.op_threads and settings.model.shards
    threads = 0 if settings.placement.has_remote_actors else settings.acting.layout.actors
    configure_tensorflow(settings.run.op_threads, callers=threads + settings.model.shards * devices.size)
    return settings, _new_network(algorithm, spec, settings, devices.scope())


def _new_network(
    algorithm: Algorithm[S, N], spec: EnvironmentSpec, settings: S, scope: contextlib.AbstractContextManager
) -> N:
    tf.keras.utils.set_random_seed(settings.run.seed)
    with scope:
        return algorithm.make_network(spec, settings)
