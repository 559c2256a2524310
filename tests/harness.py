"""Short ways to set up the real parts."""

import contextlib
import io
import json
from pathlib import Path

import numpy as np

from launchers.algorithms import DEFAULTS, load_algorithm
from rl_core.acting.actor import Actor
from rl_core.api import train
from rl_core.environments.factory import make_environments
from rl_core.evaluation.description import describe_policy
from rl_core.evaluation.policy import Policy
from rl_core.settings.fields import override
from rl_core.system.console import Console
from rl_core.training.setup import prepare
from rl_core.transport.backends import open_transport
from rl_core.transport.records import RecordFormat

SMALL = {
    "num_actors": 1,
    "envs_per_actor": 4,
    "batch_size": 4,
    "unroll_length": 5,
    "mlp_sizes": (16,),
    "core_size": 8,
    "total_frames": 200,
}
SMALL_RND = {"warm_up_steps": 10, "bonus_sizes": (16,), "bonus_features": 16, "minibatches": 2}


def task(name):
    return f"tests.tasks:{name}-v0"


def user_task(name):
    return f"tests.user_tasks:{name}"


def small_settings(algorithm="impala", **values):
    return override(DEFAULTS[algorithm], **SMALL | (SMALL_RND if algorithm == "rnd" else {}) | values)


def small_network(algorithm="impala", **values):
    """Returns the resolved settings and a new network."""
    return prepare(load_algorithm(algorithm), small_settings(algorithm, **values))


def small_run(folder, algorithm="impala", stop=None, output=None, hooks=(), **values):
    settings = small_settings(algorithm, run_dir=str(folder), **values)
    return train(load_algorithm(algorithm), settings, stop, Console(output or io.StringIO()), hooks)


def as_policy(settings, network):
    description = describe_policy("impala", settings.environment, network.spec, network.body.state_size, 0)
    return Policy(network, description, Path("nowhere"))


def make_actor(settings, network, seed=0):
    return Actor(make_environments(settings.environment, settings.acting.envs_per_actor, seed), network, seed)


@contextlib.contextmanager
def small_transport(settings, network, *arguments):
    """Yields a real transport and a writer to it."""
    record_format = RecordFormat(network.spec, network.body.state_size, settings.acting.unroll_length)
    with (
        contextlib.closing(open_transport(record_format, settings.acting, *arguments)) as transport,
        contextlib.closing(transport.writer()) as writer,
    ):
        yield transport, writer


def transported_unrolls(settings, network, count):
    actor, unrolls = make_actor(settings, network), []
    with small_transport(settings, network) as (transport, writer):
        for _ in range(count):
            writer.write(actor.unroll(settings.acting.unroll_length))
            assert writer.flush(30) and transport.queue.wait_for(settings.acting.batch_size, 30)
            unrolls.append(transport.format.unpack(transport.queue.take(settings.acting.batch_size)))
    return unrolls


def first_output(network, settings):
    """The network's output for the first observation of an episode."""
    step = make_environments(settings.environment, 1, seed=0).current
    return network.one_step(step, network.initial_state(1))


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def same_weights(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def snapshot(folder):
    """Every file below `folder`, with its content and the time at which it was last written."""
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }
