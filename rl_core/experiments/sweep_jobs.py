"""The jobs that a sweep runs in its workers. Only the workers load TensorFlow."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from rl_core.errors import InputError, RunError, explain
from rl_core.settings.fields import override
from rl_core.settings.training import TrainingSettings
from rl_core.storage.folder import has_trained
from rl_core.storage.record import require_resumable
from rl_core.system.console import Console

if TYPE_CHECKING:
    from rl_core.algorithm import Algorithm

LoadAlgorithm = Callable[[], "Algorithm"]


def check_runs(
    load: LoadAlgorithm,
    runs: Mapping[str, TrainingSettings],
    folder: Path | None,
    is_local: bool,
    stop: threading.Event,
) -> bool:
    """Builds each run's environment, network and learner. Returns whether any is convolutional."""
    from rl_core.ops.devices import choose_devices
    from rl_core.training.callbacks import user_callbacks
    from rl_core.training.inheriting import Inheritance
    from rl_core.training.setup import prepare_on_cpu
    from rl_core.transport.backends import require_free_port

    algorithm = load()
    resolved: dict[TrainingSettings, TrainingSettings] = {}
    for name, settings in runs.items():
        if stop.is_set():
            break
        alike = override(settings, seed=0)
        try:
            if alike not in resolved:
                if is_local:
                    require_free_port(alike.acting)
                if is_local and alike.run.device == "gpu":
                    choose_devices(alike.run)
                resolved[alike], network = prepare_on_cpu(algorithm, alike)
                user_callbacks(alike.steering.callbacks)
                if alike.steering.init_from and not (folder and has_trained(folder / name)):
                    Inheritance(resolved[alike]).fill_network(network)
                algorithm.make_learner(network, resolved[alike]).close()
            if folder:
                own = override(resolved[alike], seed=settings.run.seed)
                require_resumable(folder / name, algorithm.name, own)
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    return any(settings.model.network != "mlp" for settings in resolved.values())


def train_run(load: LoadAlgorithm, settings: TrainingSettings, folder: Path, stop: threading.Event) -> bool:
    """Trains one run, and returns whether it finished. Its output goes to a log beside its folder."""
    from rl_core.api import train

    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        log_of(folder).open("a", buffering=1, encoding="utf-8", errors="backslashreplace") as log,
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        try:
            return train(load(), override(settings, run_dir=str(folder)), stop, Console(log)).finished
        except Exception as error:
            print(explain(error))
            # The cause may not survive the way back to the sweep's own process.
            is_ours = isinstance(error, InputError | RunError)
            raise RunError(str(error) if is_ours else f"{type(error).__name__}: {error}") from None


def log_of(folder: Path) -> Path:
    """Returns the path of the console log beside a run's folder."""
    return folder.with_name(f"{folder.name}.log")
