"""Trains briefly, and prints the speed beside the limit that this machine's bare parts allow.

    python -m launchers.benchmark --algorithm=impala --flagfile=atari.flags --network=shallow

It takes the algorithm's own flags too. Run it on an idle machine.
RND's buffer, if it has one, is filled first.
"""

import argparse
import dataclasses
import functools
import threading
from collections.abc import Sequence

from launchers.algorithms import DEFAULTS, load_algorithm
from launchers.command import run_command
from launchers.command_line import parse_settings
from rl_core.errors import InputError
from rl_core.settings.fields import Checked, option, override
from rl_core.settings.placement import PlacementSettings
from rl_core.settings.training import TrainingSettings
from rl_core.system.imports import import_quietly
from rl_core.system.machine import allotted_cpus, allotted_memory, describe_hardware

# The parts are timed before and after the run, because a shared machine's speed drifts.
_PART_SHARE_OF_SECONDS = 1 / 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class BenchmarkSettings(Checked):
    """Holds the benchmark's own flags."""

    algorithm: str = option("impala", "Whose flags and flagfiles are meant.", choices=tuple(DEFAULTS))
    seconds: float = option(40.0, "How long to time the run, once it is warm.", above=0)


@dataclasses.dataclass(frozen=True)
class _Flags:
    benchmark: BenchmarkSettings
    training: TrainingSettings


def _parse(arguments: Sequence[str]) -> _Flags:
    # The algorithm decides which other flags and packaged flagfiles there are, so it is read first.
    first_pass = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    first_pass.add_argument("--algorithm", default=BenchmarkSettings.algorithm, type=str.lower)
    benchmark = override(BenchmarkSettings(), algorithm=first_pass.parse_known_args(arguments)[0].algorithm)
    flags = parse_settings(
        arguments, _Flags(benchmark, DEFAULTS[benchmark.algorithm]), __doc__, benchmark.algorithm
    )
    if flags.benchmark.algorithm != benchmark.algorithm:
        raise InputError("--algorithm must be on the command line, not in a flagfile.")
    if flags.training.placement != PlacementSettings():
        raise InputError("The benchmark times one whole run on this machine. Leave out --role and --cluster.")
    flags.training.require_within(allotted_memory())
    return flags


def _where_the_time_goes(averages: dict[str, float], is_synchronous: bool) -> str:
    """Formats how the actors and the learner spend their time.

    The shares are of each side's own time, and include any wait for a free core.
    """
    share = {name.removesuffix("_share"): value for name, value in averages.items()}
    learning = max(0.0, 1 - share["learner_wait"] - share["learner_transport"])
    if share["actor_wait"] > share["learner_wait"]:
        advice = "the learner, which waits less: a GPU, or more cores"
    else:
        advice = "the actors, which wait less: more cores, or more machines with --role=actor"
    return (
        f"Actors       emulator {share['actor_environment']:.0%}, acting {share['actor_network']:.0%}, "
        f"transport {share['actor_transport']:.0%}, waiting {share['actor_wait']:.0%} of the time"
        f"\nLearner      learning {learning:.0%}, transport {share['learner_transport']:.0%}, "
        f"waiting {share['learner_wait']:.0%} of the time{', in turn with the actors' * is_synchronous}"
        f"\nAdd to       {advice}"
    )


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    flags = _parse(arguments)
    import_quietly("tensorflow")

    from rl_core.benchmark.limit import mean_costs, measure_parts
    from rl_core.benchmark.throughput import endless, measure_throughput
    from rl_core.training.setup import Setup, prepare
    from rnd_tf.benchmark import FullBuffer

    algorithm = load_algorithm(flags.benchmark.algorithm)
    settings, network = prepare(algorithm, endless(flags.training))
    spec, seconds, cores = network.spec, flags.benchmark.seconds, allotted_cpus()
    print(
        f"{algorithm.name.upper()} on {spec.name} with {settings.model.network}, on {cores} cores of "
        f"{describe_hardware()['cpu']}. Timing the bare parts and {seconds:g} s of training.",
        flush=True,
    )
    time_parts = functools.partial(
        measure_parts, algorithm, settings, cores, seconds * _PART_SHARE_OF_SECONDS
    )
    before, full_buffer = time_parts(), FullBuffer(stop.is_set)
    make_learner = full_buffer.make_learner if algorithm.name == "rnd" else algorithm.make_learner
    setup = Setup(algorithm, settings, network, make_learner(network, settings))
    if (run := measure_throughput(setup, seconds, stop)) is None:
        return
    costs = mean_costs([before, time_parts()])
    averages, limit = run.averages, costs.limit(cores, spec.frames_per_step)
    speed = averages["frames_per_second"]
    print(
        f"\nSpeed        {speed:9,.0f} frames/s"
        f"\nLimit        {limit:9,.0f} frames/s"
        f"\nShare        {speed / limit:9.0%} of the limit"
        f"\nPeak memory  {run.peak_memory_bytes / 1e9:9.2f} GB"
        f"\n{_where_the_time_goes(averages, settings.acting.synchronous)}"
        f"\nBare parts   environment {1e6 * costs.environment:,.0f}, acting {1e6 * costs.acting:,.0f}, "
        f"learning {1e6 * costs.learning:,.0f} µs of CPU per step"
    )
    if added := averages.get("buffer_seconds"):
        rest = run.seconds_per_update - added
        print(
            f"Full buffer  adds {added / rest:.1%} to an iteration ({added:.2f} s to {rest:.2f} s), "
            f"and takes {full_buffer.memory_bytes / 1e9:.2f} GB"
        )


if __name__ == "__main__":
    run_command(main)
