"""The algorithms by name. Their settings load at once; TensorFlow loads only when it is needed."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from acer_tf.settings import AcerSettings
from impala_tf.settings import ImpalaSettings
from launchers.command_line import parse_settings
from rl_core.errors import InputError, suggestion
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import Console
from rl_core.system.imports import import_quietly
from rl_core.system.machine import allotted_memory
from rl_core.system.plugins import find_object
from rnd_tf.settings import RndSettings

if TYPE_CHECKING:
    from rl_core.algorithm import Algorithm

DEFAULTS: dict[str, TrainingSettings] = {
    "impala": ImpalaSettings(),
    "acer": AcerSettings(),
    "rnd": RndSettings(),
}


def load_algorithm(name: str) -> "Algorithm":
    """Returns one of ours by its name, or the user's `Algorithm` that module:NAME refers to."""
    if name in DEFAULTS:
        return getattr(import_quietly(f"{name}_tf.agent"), name.upper())
    found = None
    if ":" in name:
        import_quietly("tensorflow")
        found = find_object(name, "algorithm")
    if not (found and isinstance(found, import_quietly("rl_core.algorithm").Algorithm)):
        raise InputError(
            f"--algorithm={name} must be one of: {', '.join(DEFAULTS)}, or module:NAME for an "
            f"rl_core.Algorithm in that module.{suggestion(name, DEFAULTS)}"
        )
    return dataclasses.replace(found, reference=name)


def defaults_of(name: str) -> TrainingSettings:
    """Returns an algorithm's settings before any flag."""
    return DEFAULTS.get(name) or load_algorithm(name).defaults or TrainingSettings()


def train_from_flags(name: str, usage: str, arguments: Sequence[str], stop: threading.Event) -> None:
    """Parses the command line, then trains the algorithm `name` or runs one of its actors."""
    defaults = defaults_of(name)
    settings = parse_settings(arguments, defaults, usage, defaults.presets)
    if settings.placement.role == "actor":
        algorithm = load_algorithm(name)

        from rl_core.training.remote_actor import act

        act(algorithm, settings, stop, Console())
    else:
        settings.require_within(allotted_memory())
        algorithm = load_algorithm(name)

        from rl_core.api import train

        train(algorithm, settings, stop)
