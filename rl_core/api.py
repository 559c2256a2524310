"""Training and loading, as the launchers and each algorithm's package offer them."""

import os
import threading
from collections.abc import Sequence
from typing import Any

from rl_core.algorithm import Algorithm
from rl_core.cluster.ray_training import train_on_ray
from rl_core.environments.factory import describe_environment
from rl_core.environments.specs import DiscreteActions, EnvironmentSpec
from rl_core.errors import InputError
from rl_core.evaluation.loading import load_source
from rl_core.evaluation.policy import Policy
from rl_core.settings.assignments import Assignment, split_by_owner
from rl_core.settings.fields import flat_values, override
from rl_core.settings.flagfiles import packaged_folder
from rl_core.settings.presets import Preset, assigned_values, read_preset
from rl_core.settings.training import EnvironmentSettings, TrainingSettings
from rl_core.storage.migrations import fit_to_stored_run
from rl_core.storage.record import RunRecord
from rl_core.storage.resuming import (
    automatic_settings,
    inherited_values,
    resumed_settings,
    say_what_is_kept,
    stored_record,
)
from rl_core.storage.sources import find_policy
from rl_core.system.console import Console
from rl_core.system.files import local_path
from rl_core.system.plugins import Factory, named, named_wrappers
from rl_core.training.callbacks import Callback
from rl_core.training.lifecycle import TrainingResult, train_here


def train(
    algorithm: Algorithm,
    settings: TrainingSettings,
    stop: threading.Event | None = None,
    console: Console | None = None,
    callbacks: Sequence[Callback | type[Callback]] = (),
) -> TrainingResult:
    """Trains in the settings' run folder, from its newest checkpoint if it has one.

    Raises:
        InputError: before anything is written, if the settings cannot work.
        RunError: if the run fails later. What it had learnt is saved first.
    """
    if settings.placement.role == "actor":
        raise InputError("An actor trains nothing. Start it from the launcher, with --role=actor.")
    stop, console = stop or threading.Event(), console or Console()
    if parent := settings.steering.init_from:
        settings = override(settings, init_from=str(local_path(parent, "init_from")))
    settings = fit_to_stored_run(settings, console.say)
    if settings.placement.cluster != "ray":
        return train_here(algorithm, settings, stop, console, callbacks)
    if callbacks:
        raise InputError("On Ray the learner is another process. Name each callback as 'module:Class'.")
    return train_on_ray(algorithm, settings, stop, console)


class Library:
    """Offers an algorithm's `train` and `load`."""

    def __init__(self, algorithm: Algorithm, defaults: TrainingSettings | None = None) -> None:
        self.algorithm, self.defaults = algorithm, defaults or algorithm.defaults or TrainingSettings()

    def train(
        self,
        env: str | Factory | None = None,
        network: str | Factory | None = None,
        *,
        preset: Preset | None = None,
        run_dir: str | os.PathLike[str] | None = None,
        stop: threading.Event | None = None,
        callbacks: Sequence[Callback | type[Callback] | str] | Callback | str | None = None,
        **settings: Any,
    ) -> Policy:
        """Trains as the launcher does, and returns the final policy.

        Args:
            env: a Gymnasium id, an Atari game, or a class or function that makes a new environment.
            network: a torso's name, or a function that makes a new Keras layer.
            preset: a packaged flagfile's name, or a flagfile's path. Default: atari on Atari, else default.
            run_dir: the run's folder. A run that is there resumes with its stored settings, under any that
                are given here. Default: a new folder under runs/.
            stop: once set, training saves and returns.
            callbacks: instances or subclasses of `Callback`, or names as module:Class, which are stored.
            settings: any other flag, by its name. `env_kwargs` is a dict, `wrappers` a list, and `bonus` a
                name or a subclass of `Bonus`.
        """
        packaged, from_file = (
            assigned_values(self.defaults, part) for part in split_by_owner(self._read(preset))
        )
        folder = from_file.get("run_dir") if run_dir is None else os.fspath(run_dir)
        record = stored_record(folder)
        stored = record.values if record else {}
        if env is None and not (record or preset):
            raise InputError(
                "env is missing. Pass it, or a preset that names one, or a stored run's run_dir."
            )
        hooks = list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks] if callbacks else []
        with (
            named(env, "env", stored.get("env")) as env_name,
            named(network, "network", stored.get("network")) as network_name,
            named(settings.pop("bonus", None), "bonus", stored.get("bonus")) as bonus_name,
            named_wrappers(settings, stored.get("wrappers")) as settings,
        ):
            given = {"env": env_name, "network": network_name, "bonus": bonus_name, "run_dir": folder}
            own = from_file | settings | {name: value for name, value in given.items() if value}
            names = [hook for hook in hooks if isinstance(hook, str)]
            if names or callbacks in ([], ()):
                own["callbacks"] = names
            if isinstance(own.get("init_from"), os.PathLike):
                own["init_from"] = os.fspath(own["init_from"])
            chosen = self._settle(packaged if preset else None, own, record)
            objects = [hook for hook in hooks if not isinstance(hook, str)]
            result = train(self.algorithm, chosen, stop, callbacks=objects)
            return Policy(result.network, result.description, result.folder)

    def load(
        self,
        run_dir: str | os.PathLike[str],
        checkpoint: str = "newest",
        *,
        env: str | Factory | None = None,
        network: str | Factory | None = None,
        wrappers: Sequence[str | Factory] | None = None,
    ) -> Policy:
        """Loads the policy of a run, of a population's best member, or of an export.

        `checkpoint` is newest, best, or a name in the run's checkpoints/.
        `env`, `network` and `wrappers` are needed only if training's cannot be imported, as lambdas cannot.
        """
        source = find_policy(local_path(os.fspath(run_dir), "run_dir"))

        def find_algorithm(name: str) -> tuple[Algorithm, TrainingSettings]:
            if name != self.algorithm.name:
                loader = f"{name}_tf.load" if packaged_folder(name).is_dir() else "that algorithm's load"
                raise InputError(f"{source.folder} is a run of {name}. Use {loader}.")
            return self.algorithm, self.defaults

        stored = source.record.values if source.record else {}
        with (
            named(env, "env", stored.get("env")) as env_name,
            named(network, "network", stored.get("network")) as network_name,
            named_wrappers(
                {} if wrappers is None else {"wrappers": wrappers}, stored.get("wrappers")
            ) as environment,
        ):
            return load_source(source, find_algorithm, checkpoint, env_name, network_name, **environment)

    def settings(
        self, spec: EnvironmentSpec, preset: str | None, network: str | None, **values: Any
    ) -> TrainingSettings:
        """Returns the preset's settings, overridden by `values`."""
        base = assigned_values(self.defaults, self._read(preset or self._usual_preset(spec)))
        return override(self.defaults, **base | ({"network": network} if network else {}) | values)

    def _settle(
        self, packaged: dict[str, Any] | None, own: dict[str, Any], record: RunRecord | None
    ) -> TrainingSettings:
        """Returns the settings of a new or a resumed run, with the caller's `own` values last.

        `packaged` are the values of packaged flagfiles, or None if the caller has named no preset.
        """
        base = dict(packaged or {})
        if resumed := record and resumed_settings(self.defaults, record.values, automatic_settings(record)):
            say_what_is_kept(resumed, base, own, Console().say)
            base = flat_values(resumed)
        else:
            if packaged is None:
                of_environment = {
                    n: v for n, v in own.items() if hasattr(EnvironmentSettings, n.partition(".")[0])
                }
                spec = describe_environment(override(self.defaults.environment, **of_environment))
                base = assigned_values(self.defaults, self._read(self._usual_preset(spec)))
            base |= inherited_values(own.get("init_from"))
        # A worker process would miss whatever the program has set up in this one.
        base["env_processes"] = base.get("env_processes") or 0
        return override(self.defaults, **base | own)

    def _usual_preset(self, spec: EnvironmentSpec) -> str | None:
        if not self.defaults.presets:
            return None
        return "atari" if spec.observation.is_frame_stack else "default"

    def _read(self, preset: Preset | None) -> list[Assignment]:
        return read_preset(self.defaults.presets, self.defaults, preset) if preset else []


def first_release_preset(spec: EnvironmentSpec) -> str:
    """Returns the preset that the first release chose when it was given none."""
    if spec.observation.is_frame_stack:
        return "atari"
    return "cartpole" if isinstance(spec.action, DiscreteActions) else "pendulum"
