"""Trains for a long time with checkpoints on, and says whether memory, speed and tracing held still.

    python -m benchmarks.soak acer --flagfile=atari.flags --replay_steps=20k
    python -m benchmarks.soak impala --flagfile=atari.flags --minutes=1 --slow_down=10

It compares the run's second third with its last, so choose buffers that are full after the first.
Speed is in frames per CPU second, which other work on the machine disturbs least.
"""

import dataclasses
import io
import statistics
import tempfile
import threading
import time
from collections.abc import Sequence
from unittest import mock

from launchers.algorithms import DEFAULTS, load_algorithm
from launchers.command import run_command
from launchers.command_line import parse_settings
from rl_core.errors import InputError, RunError
from rl_core.settings.fields import Checked, option, override
from rl_core.settings.placement import PlacementSettings
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import Console

_MOST_GROWTH, _LEAST_SPEED = 1.05, 0.9


@dataclasses.dataclass(frozen=True, kw_only=True)
class SoakSettings(Checked):
    """Configures the length of the soak test and the learner's slowdown."""

    minutes: float = option(30.0, "How long to train.", above=0)
    slow_down: float = option(1.0, "Make each update take this many times as long.", at_least=1)


@dataclasses.dataclass(frozen=True)
class Flags:
    """Holds the soak test's settings and the algorithm's."""

    soak: SoakSettings
    training: TrainingSettings


def slowed(algorithm, factor):
    """Returns `algorithm` with updates that take `factor` times as long."""

    def make_learner(network, settings):
        learner = algorithm.make_learner(network, settings)
        update, usual = learner.update, []

        def slow_update(*arguments):
            started = time.monotonic()
            metrics = update(*arguments)
            usual.append(time.monotonic() - started)
            time.sleep((factor - 1) * usual[-1] * (len(usual) > 1))  # The first holds tracing.
            return metrics

        learner.update = slow_update
        return learner

    return dataclasses.replace(algorithm, make_learner=make_learner)


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    if not arguments or (name := arguments[0]) not in DEFAULTS:
        raise InputError(f"Name the algorithm first.\n\n{__doc__}")
    flags = parse_settings(arguments[1:], Flags(SoakSettings(), DEFAULTS[name]), __doc__, name)
    if flags.training.placement != PlacementSettings():
        raise InputError("A soak is one whole run on this machine. Leave out --role and --cluster.")

    from tensorflow.python.framework import func_graph

    from benchmarks.observer import Observer, usage
    from rl_core.training.lifecycle import train_here

    traces, trace = [0], func_graph.func_graph_from_py_func

    def counted(*arguments, **options):
        traces[0] += 1
        return trace(*arguments, **options)

    algorithm, factor = load_algorithm(name), flags.soak.slow_down
    observer = Observer(60 * flags.soak.minutes, lambda: usage() | {"traces": traces[0]})
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(func_graph, trace.__name__, counted):
        settings = override(flags.training, run_dir=folder, total_frames=10**15)
        train_here(
            slowed(algorithm, factor) if factor > 1 else algorithm,
            settings,
            stop,
            Console(io.StringIO()),
            [observer],
        )
    judge(observer)


def judge(observer) -> None:
    """Prints the results, and raises a RunError if memory grew, speed fell or a function was retraced."""
    samples, change = observer.samples, observer.change
    first, middle, last = len(samples) // 3, 2 * len(samples) // 3, len(samples) - 1
    thirds = [(first, middle), (middle, last)]
    memory = [statistics.median(sample["memory"] for sample in samples[a : b + 1]) for a, b in thirds]
    speed = [change("frames", *third) / change("cpu", *third) for third in thirds]
    grown, sped = memory[1] / memory[0] - 1, speed[1] / speed[0] - 1
    print(
        f"Run      {change('seconds') / 60:.1f} minutes, {samples[-1]['updates']:,} updates, "
        f"{samples[-1]['frames']:,} frames, {samples[first]['frames']:,} of them in the first third\n"
        f"Memory   {memory[0] / 1e9:.3f} GB, then {memory[1] / 1e9:.3f} GB ({grown:+.1%})\n"
        f"Speed    {speed[0]:,.0f}, then {speed[1]:,.0f} frames per CPU second ({sped:+.1%})\n"
        f"Traces   {samples[first]['traces']} in the first third, {change('traces', first)} after it\n"
        f"Lag      at most {max(sample['policy_lag_max'] for sample in samples):.0f} updates"
    )
    if memory[1] > _MOST_GROWTH * memory[0] or speed[1] < _LEAST_SPEED * speed[0] or change("traces", first):
        raise RunError("The run did not hold still.")


if __name__ == "__main__":
    run_command(main)
