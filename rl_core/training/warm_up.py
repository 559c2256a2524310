"""Random play before a run's first update, to start its normalisers."""

import contextlib
import time

from rl_core.environments.random_play import random_play
from rl_core.system.machine import allotted_cpus
from rl_core.system.seeds import Stream, derive_seed
from rl_core.training.run import Run

_REPORT_SECONDS = 15


def warm_up(run: Run) -> bool:
    """Starts a new run's normalisers and saves its first checkpoint. Returns False if it is stopped."""
    if is_warm := _play_at_random(run):
        run.checkpoints.save(run.progress)
    return is_warm


def _play_at_random(run: Run) -> bool:
    settings, cpus = run.settings, allotted_cpus()
    seed = derive_seed(settings.run.seed, Stream.RANDOM_PLAY)
    if settings.model.normalise_observations != "off" and not settings.steering.init_from:
        for observations in random_play(settings.environment, seed, cpus):
            if run.stopping.is_set():
                return False
            run.network.body.encoder.update_statistics(run.learner.as_tracked(observations))
    if not (steps := run.learner.warm_up_steps):
        return True

    run.console.say(f"Warming up on {steps:,} random steps in each environment, outside the budget.")
    played, reported = 0, time.monotonic()
    chunks = random_play(settings.environment, seed, cpus, settings.acting.batch_size, steps)
    with contextlib.closing(chunks):
        for observations in chunks:
            if run.stopping.is_set():
                return False
            run.learner.warm_up(observations)
            played += len(observations)
            if time.monotonic() - reported > _REPORT_SECONDS:
                run.console.say(f"Warming up: {played / steps:.0%}")
                reported = time.monotonic()
    return True
