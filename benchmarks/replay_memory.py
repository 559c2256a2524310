"""Fills ACER's replay table, and prints the memory it took beside the estimate that start-up gives, and what
saving it at a stop costs.

    python -m benchmarks.replay_memory --flagfile=atari.flags --env=breakout

To save emulating them all, 16,000 steps are written over and over. The transport stores each copy anew.
"""

import contextlib
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from acer_tf.settings import AcerSettings
from launchers.command import run_command
from launchers.command_line import parse_settings

_PLAYED_STEPS, _ENVIRONMENTS, _DRAWS = 16_000, 16, 300


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    settings = parse_settings(arguments, AcerSettings(), __doc__, "acer")

    from acer_tf.agent import ACER
    from rl_core.acting.actor import Actor
    from rl_core.environments.factory import make_environments
    from rl_core.storage.buffers import BufferFile
    from rl_core.training.memory import replay_bytes
    from rl_core.training.setup import prepare
    from rl_core.transport.backends import open_transport
    from rl_core.transport.records import RecordFormat

    resolved, network = prepare(ACER, settings)
    length, steps = settings.acting.unroll_length, settings.replay.replay_steps
    actor = Actor(make_environments(settings.environment, _ENVIRONMENTS, seed=0), network, seed=0)
    unrolls = [actor.unroll(length) for _ in range(_PLAYED_STEPS // (_ENVIRONMENTS * length))]
    estimate = replay_bytes(steps, network, resolved)
    transport = open_transport(
        RecordFormat(network.spec, network.body.state_size, length), resolved.acting, ACER.replay(settings)
    )
    with contextlib.closing(transport), contextlib.closing(transport.writer()) as writer:
        before = psutil.Process().memory_info().rss
        for index in range(steps // (_ENVIRONMENTS * length)):
            if stop.is_set():
                return
            writer.write(unrolls[index % len(unrolls)])
            while not transport.queue.wait_for(_ENVIRONMENTS, 0.1):
                writer.flush(0.1)
            transport.queue.take(_ENVIRONMENTS)
        used = psutil.Process().memory_info().rss - before
        started = time.process_time()
        assert all(transport.format.unpack(transport.replay.sample(_ENVIRONMENTS)) for _ in range(_DRAWS))
        drawing = (time.process_time() - started) / _DRAWS
        with tempfile.TemporaryDirectory() as folder:
            file, started = BufferFile(Path(folder), "replay"), time.monotonic()
            file.write(transport.replay, updates=1)
            on_disk, saved = file.path.stat().st_size, time.monotonic()
            assert file.read_into(transport.replay, updates=1) is None
            restoring = time.monotonic() - saved
    print(
        f"{network.spec.name}: {steps:,} steps took {used / 1e9:.3f} GB, estimated {estimate / 1e9:.3f} GB. "
        f"A batch takes {1000 * drawing:.1f} ms of CPU to draw.\nOn disk they take {on_disk / 1e9:.3f} GB, "
        f"{saved - started:.1f} s to save and {restoring:.1f} s to restore."
    )


if __name__ == "__main__":
    run_command(main)
