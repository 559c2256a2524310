"""Training from Python, with keyword arguments in place of flags."""

import os
import threading
from dataclasses import dataclass
from typing import Any

from rl_core.algorithm import Algorithm
from rl_core.environments.factory import describe_environment
from rl_core.environments.specs import DiscreteActions, EnvironmentSpec
from rl_core.errors import InputError
from rl_core.evaluation.policy import Policy
from rl_core.plugins import Factory, named
from rl_core.run.files import local_path
from rl_core.run.folder import read_record
from rl_core.run.saved import load_policy
from rl_core.run.training import train
from rl_core.settings.fields import override
from rl_core.settings.presets import preset_values
from rl_core.settings.training import TrainingSettings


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
        """The policy in a run's checkpoint: newest, best, or a name in its checkpoints/.

        `env` and `network` are needed only if training's cannot be imported, as lambdas cannot.
        """
        folder = local_path(os.fspath(run_dir), "run_dir")
        record = read_record(folder)
        if record.algorithm != self.algorithm.name:
            remedy = (
                "Load one of its members/" if record.algorithm == "pbt" else f"Use {record.algorithm}_tf.load"
            )
            raise InputError(f"{folder} is a run of {record.algorithm}. {remedy}.")
        with named(env, "env") as env_name, named(network, "network") as network_name:
            given = {name: value for name, value in [("env", env_name), ("network", network_name)] if value}
            settings = override(record.settings(self.defaults), **given)
            return load_policy(self.algorithm, settings, folder, checkpoint)

    def settings(
        self, spec: EnvironmentSpec, preset: str | None, network: str | None, **values: Any
    ) -> TrainingSettings:
        """The preset's settings with `values` in their place."""
        if preset is None:
            small_task = "cartpole" if isinstance(spec.action, DiscreteActions) else "pendulum"
            preset = "atari" if spec.observation.is_frame_stack else small_task
        base = preset_values(self.algorithm.name, self.defaults, preset)
        if spec.observation.is_image and base.get("network") == "mlp":
            del base["network"]
        return override(self.defaults, **base | ({"network": network} if network else {}) | values)
