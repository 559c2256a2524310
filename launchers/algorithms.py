"""The algorithms by name. Their settings load at once; TensorFlow loads only when it is needed."""

import importlib
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from acer_tf.settings import AcerSettings
from impala_tf.settings import ImpalaSettings
from launchers.command_line import parse_settings
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import Console
from rl_core.system.machine import allotted_memory
from rnd_tf.settings import RndSettings

if TYPE_CHECKING:
    from rl_core.algorithm import Algorithm

DEFAULTS: dict[str, TrainingSettings] = {
    "impala": ImpalaSettings(),
    "acer": AcerSettings(),
    "rnd": RndSettings(),
}


def load_algorithm(name: str) -> "Algorithm":
    return getattr(importlib.import_module(f"{name}_tf.agent"), name.upper())


def train_from_flags(name: str, usage: str, arguments: Sequence[str], stop: threading.Event) -> None:
    """Parses the command line, then trains the algorithm `name` or runs one of its actors."""
    settings = parse_settings(arguments, DEFAULTS[name], usage, name)
    if settings.placement.role == "actor":
        from rl_core.training.remote_actor import act

        act(load_algorithm(name), settings, stop, Console())
    else:
        settings.require_within(allotted_memory())

        from rl_core.api import train

        train(load_algorithm(name), settings, stop)
