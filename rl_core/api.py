"""Training and loading, as the launchers and each algorithm's package offer them."""

import os
import threading
from dataclasses import dataclass
from typing import Any

from rl_core.algorithm import Algorithm
from rl_core.cluster.ray_training import train_on_ray
from rl_core.environments.factory import describe_environment
from rl_core.environments.specs import DiscreteActions, EnvironmentSpec
from rl_core.errors import InputError
from rl_core.evaluation.loading import load_source
from rl_core.evaluation.policy import Policy
from rl_core.settings.fields import override
from rl_core.settings.presets import preset_values
from rl_core.settings.training import TrainingSettings
from rl_core.storage.migrations import fit_to_stored_run
from rl_core.storage.sources import find_policy
from rl_core.system.console import Console
from rl_core.system.files import local_path
from rl_core.system.plugins import Factory, named
from rl_core.training.lifecycle import TrainingResult, train_here


def train(
    algorithm: Algorithm,
    settings: TrainingSettings,
    stop: threading.Event | None = None,
    console: Console | None = None,
) -> TrainingResult:
    """Trains in the settings' run folder, from its newest checkpoint if it has one.

    Raises:
        InputError: before anything is written, if the settings cannot work.
        RunError: if the run fails later. What it had learnt is saved first.
    """
    if settings.placement.role == "actor":
        raise InputError("An actor trains nothing. Start it from the launcher, with --role=actor.")
    stop, console = stop or threading.Event(), console or Console()
    settings = fit_to_stored_run(settings, console.say)
    if settings.placement.cluster == "ray":
        return train_on_ray(algorithm, settings, stop, console)
    return train_here(algorithm, settings, stop, console)


@dataclass(frozen=True)
class Library:
    """What an algorithm's package offers as `train` and `load`."""

    algorithm: Algorithm
    defaults: TrainingSettings

    def train(
        self,
        env: str | Factory,
        network: str | Factory | None = None,
        *,
        preset: str | None = None,
        run_dir: str | os.PathLike[str] | None = None,
        stop: threading.Event | None = None,
        **settings: Any,
    ) -> Policy:
        """Trains as the launcher does, and returns the final policy.

        Args:
            env: a Gymnasium id, an Atari game, or a class or function that makes a new environment.
            network: a torso's name, or a function that makes a new Keras layer.
            preset: the packaged flagfile to start from. Default: atari on Atari, else cartpole for discrete
                actions and pendulum for continuous ones.
            run_dir: the run's folder, which the same call resumes. Default: a new one under runs/.
            stop: once set, training saves and returns.
            settings: any other flag, by its name.
        """
        with named(env, "env") as env_name, named(network, "network") as network_name:
            spec = describe_environment(override(self.defaults, env=env_name).environment)
            folder = None if run_dir is None else os.fspath(run_dir)
            chosen = self.settings(spec, preset, network_name, env=env_name, run_dir=folder, **settings)
            result = train(self.algorithm, chosen, stop)
            return Policy(result.network, result.description, result.folder)

    def load(
        self,
        run_dir: str | os.PathLike[str],
        checkpoint: str = "newest",
        *,
        env: str | Factory | None = None,
        network: str | Factory | None = None,
    ) -> Policy:
        """Loads the policy of a run, of a population's best member, or of an export.

        `checkpoint` is newest, best, or a name in the run's checkpoints/.
        `env` and `network` are needed only if training's cannot be imported, as lambdas cannot.
        """
        source = find_policy(local_path(os.fspath(run_dir), "run_dir"))

        def find_algorithm(name: str) -> tuple[Algorithm, TrainingSettings]:
            if name != self.algorithm.name:
                raise InputError(f"{source.folder} is a run of {name}. Use {name}_tf.load.")
            return self.algorithm, self.defaults

        with named(env, "env") as env_name, named(network, "network") as network_name:
            return load_source(source, find_algorithm, checkpoint, env_name, network_name)

    def settings(
        self, spec: EnvironmentSpec, preset: str | None, network: str | None, **values: Any
    ) -> TrainingSettings:
        """Returns the preset's settings, overridden by `values`."""
        if preset is None:
            small_task = "cartpole" if isinstance(spec.action, DiscreteActions) else "pendulum"
            preset = "atari" if spec.observation.is_frame_stack else small_task
        base = preset_values(self.algorithm.name, self.defaults, preset)
        if spec.observation.is_image and base.get("network") == "mlp":
            del base["network"]
        return override(self.defaults, **base | ({"network": network} if network else {}) | values)
