"""Checks the requested settings against the environment and the machine, and builds the networks."""

import contextlib
from typing import NamedTuple

import keras

from rl_core.algorithm import Algorithm, Learner, N, S
from rl_core.environments.factory import describe_environment
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError
from rl_core.networks.policy_network import PolicyNetwork
from rl_core.ops.devices import Devices, choose_devices
from rl_core.settings.fields import options, override
from rl_core.settings.training import PLAIN, TrainingSettings
from rl_core.storage.folder import has_trained
from rl_core.system.files import local_path
from rl_core.system.machine import allotted_cpus, allotted_memory, configure_tensorflow
from rl_core.system.watchdog import watch_main_thread
from rl_core.training.inheriting import Inheritance
from rl_core.training.resolve import environment_to_play, resolve, resolve_from_play
from rl_core.transport.backends import require_free_port, require_transport


class Setup(NamedTuple):
    """Holds everything that a run needs except a folder."""

    algorithm: Algorithm
    settings: TrainingSettings
    """Resolved, so nothing after this changes them."""
    network: PolicyNetwork
    learner: Learner
    automatic: tuple[str, ...] = ()
    """The settings that were left to follow the machine."""
    inherited: str | None = None
    """A line on what it took from `--init_from`."""

    def rebuilt(self, settings: TrainingSettings) -> "Setup":
        """Returns a new network and learner on the same devices, for resolved `settings` and their seed."""
        network = _new_network(self.algorithm, self.network.spec, settings, self.network.scope())
        return Setup(self.algorithm, settings, network, self.algorithm.make_learner(network, settings))


def set_up(algorithm: Algorithm, requested: TrainingSettings) -> Setup:
    """Resolves the settings, and builds the network and the learner. It refuses what cannot work."""
    settings, network = prepare(algorithm, requested)
    automatic = tuple(s.name for s in options(requested) if s.scope.follows_machine and s.value is None)
    if not settings.steering.init_from or is_resumed(settings):
        return Setup(algorithm, settings, network, algorithm.make_learner(network, settings), automatic)
    inheritance = Inheritance(settings)
    inheritance.fill_network(network)  # First, since a learner may copy the network, as ACER's does.
    learner = algorithm.make_learner(network, settings)
    inheritance.fill_learner(learner)
    return Setup(algorithm, settings, network, learner, automatic, inheritance.describe())


def is_resumed(settings: TrainingSettings) -> bool:
    return bool(settings.run.run_dir and has_trained(local_path(settings.run.run_dir, "run_dir")))


def prepare(algorithm: Algorithm[S, N], requested: S) -> tuple[S, N]:
    """Returns the resolved settings, and the network with its first weights on the devices that learn."""
    requested.require_within(allotted_memory())
    devices = choose_devices(requested.run)
    settings, network = _resolve_and_build(algorithm, requested, devices)
    require_free_port(settings.acting)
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
    require_transport(requested)
    watch_main_thread(requested.run.stall_seconds)
    spec = describe_environment(environment_to_play(requested))
    settings = resolve(requested, spec, allotted_cpus(), algorithm.passes(requested).training, devices.gpus)
    settings = resolve_from_play(settings, spec, allotted_cpus())
    assert settings.run.op_threads and settings.model.shards
    threads = 0 if settings.placement.has_remote_actors else settings.acting.layout.actors
    configure_tensorflow(settings.run.op_threads, callers=threads + settings.model.shards * devices.size)
    network = _new_network(algorithm, spec, settings, devices.scope())
    if ":" in (settings.model.network or ""):
        # Actors will need copies, and only a second shows that it can make them.
        algorithm.make_network(spec, settings)
    return settings, network


def _new_network(
    algorithm: Algorithm[S, N], spec: EnvironmentSpec, settings: S, scope: contextlib.AbstractContextManager
) -> N:
    keras.utils.set_random_seed(settings.run.seed)
    with scope:
        return algorithm.make_network(spec, settings)
