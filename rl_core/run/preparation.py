"""Checks a run's settings against the environment and the machine, and builds its network."""

import tensorflow as tf

from rl_core.algorithm import Algorithm, N, S
from rl_core.devices import Devices, choose_devices
from rl_core.environments.factory import describe_environment
from rl_core.errors import InputError
from rl_core.machine import allotted_cpus
from rl_core.runtime import configure_tensorflow
from rl_core.settings.fields import override
from rl_core.settings.limits import require_within_memory
from rl_core.settings.resolve import resolve
from rl_core.transport.listening import require_usable
from rl_core.watchdog import main_thread_hangs

PLAIN = {"xla": False, "mixed_precision": "off"}
"""For a network that must run anywhere, such as one to export."""


def prepare(algorithm: Algorithm[S, N], settings: S) -> tuple[S, N]:
    """Refuses what cannot work. Returns the settings, resolved, and the network with its first weights."""
    require_within_memory(settings)
    devices = choose_devices(settings.run)
    settings, network = _build(algorithm, settings, devices)
    require_usable(settings.acting.listen, settings.acting.port)
    if devices.size > (size := settings.environments_per_step):
        raise InputError(
            f"A step takes {size} unrolls, too few for {devices.size} devices. Raise --batch_size, or "
            "lower --replicas."
        )
    return settings, network


def prepare_on_cpu(algorithm: Algorithm[S, N], settings: S) -> tuple[S, N]:
    """For a process that only acts, or that checks a run which others will train."""
    return _build(algorithm, override(settings, **PLAIN), Devices("CPU", 1))


def _build(algorithm: Algorithm[S, N], settings: S, devices: Devices) -> tuple[S, N]:
    main_thread_hangs.stall_seconds = settings.run.stall_seconds
    spec = describe_environment(settings.environment)
    settings = resolve(settings, spec, allotted_cpus(), algorithm.passes(settings).training, devices.gpus)
    assert settings.run.op_threads and settings.acting.num_actors and settings.model.shards
    threads = 0 if settings.placement.has_remote_actors else settings.acting.num_actors
    configure_tensorflow(settings.run.op_threads, callers=threads + settings.model.shards * devices.size)
    tf.keras.utils.set_random_seed(settings.run.seed)
    with devices.scope():
        return settings, algorithm.make_network(spec, settings)
