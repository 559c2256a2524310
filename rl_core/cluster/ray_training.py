"""Trains one run on Ray. This process checks the run, then only relays what its learner prints."""

import contextlib
import threading

from rl_core.algorithm import Algorithm
from rl_core.cluster.ray_extra import connect_to_ray, require_ray
from rl_core.settings.training import TrainingSettings
from rl_core.storage.checkpoints import Checkpoints, Progress
from rl_core.storage.folder import folder_for
from rl_core.system.console import Console
from rl_core.training.lifecycle import TrainingResult, training_result
from rl_core.training.setup import prepare_on_cpu
from rl_core.transport.backends import require_transport


def train_on_ray(
    algorithm: Algorithm, requested: TrainingSettings, stop: threading.Event, console: Console
) -> TrainingResult:
    """Trains on Ray until the run finishes or `stop` is set.

    Returns the run as of its newest checkpoint.
    """
    require_transport(requested)
    require_ray()
    settings, network = prepare_on_cpu(algorithm, requested)
    with contextlib.closing(connect_to_ray(requested.placement.address, console)) as cluster:
        cluster.require_reachable(requested)
        folder = folder_for(requested.run.run_dir, algorithm.name, network.spec.name)
        cluster.train(algorithm, requested, network.spec, folder, stop)
    checkpoints = Checkpoints(folder, console.say, network=network)
    stored = checkpoints.newest_first()
    progress = checkpoints.restore(stored)[1] if stored else Progress()
    return training_result(algorithm, settings, folder, network, progress)
