"""The transport's ceiling: a real learner's loop that learns nothing, fed by synthetic actors.

    python -m benchmarks.transport --flagfile=atari.flags --num_actors=8 --envs_per_actor=16

The actors are threads of a second process. They send recorded Atari frames as fast as the queue takes them,
and fetch weights as real actors do. Bytes are counted on the loopback device, so keep the machine idle.
"""

import dataclasses
import io
import itertools
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Sequence

import numpy as np
import psutil

from impala_tf.settings import ImpalaSettings
from launchers.command import run_command
from launchers.command_line import parse_settings
from rl_core.cluster.process_pool import exit_with_parent
from rl_core.errors import RunError
from rl_core.settings.fields import override
from rl_core.settings.placement import LEARNER_PORT
from rl_core.system.console import Console

_START_SECONDS, _WARM_SECONDS, _SECONDS, _RECORDED_UNROLLS = 3, 10, 15, 20


def send(settings: ImpalaSettings) -> None:
    """Starts the synthetic actors, which send recorded unrolls in a loop."""
    from impala_tf.agent import IMPALA
    from rl_core.acting.actor import make_actor
    from rl_core.training.setup import prepare_on_cpu
    from rl_core.transport.records import RecordFormat
    from rl_core.transport.reverb.link import LearnerLink
    from rl_core.transport.reverb.notices import WeightFormat

    class Unopened(WeightFormat):
        """Reads the version of the weights without unpacking them.

        Making tensors is the actors' cost, and hundreds of threads would queue for the GIL to do it.
        """

        def unpack(self, data: np.ndarray) -> tuple[int, None]:
            return int(data.view(self._dtype)["update"][0]), None

    exit_with_parent()
    settings, network = prepare_on_cpu(IMPALA, settings)
    acting, weight_format = settings.acting, Unopened(network.variables)
    record_format = RecordFormat(network.spec, network.body.state_size, acting.unroll_length)
    player = make_actor(IMPALA, network.spec, settings, first_update=0, threads=2, actor_index=0)
    recorded = [player.unroll(acting.unroll_length) for _ in range(_RECORDED_UNROLLS)]

    def actor(index: int, link: LearnerLink) -> None:
        writer, version = link.writer(record_format), 0
        time.sleep(max(0, start - time.monotonic()))
        for unroll in itertools.cycle(recorded):
            version = weights[0] if (weights := link.new_weights(weight_format, 0)) else version
            ids = unroll.env_id + index * acting.envs_per_actor
            writer.write(unroll._replace(env_id=ids, policy_version=np.full(len(ids), version)))
            while not writer.flush(1):
                pass

    links = [LearnerLink("127.0.0.1", LEARNER_PORT) for _ in range(acting.num_actors)]
    for link in links:
        while not link.find():
            time.sleep(0.5)
        link.new_weights(weight_format, float("inf"))
    # Threads that already send would starve those still starting, or waiting on a shared lock.
    start = time.monotonic() + _START_SECONDS
    for numbered in enumerate(links):
        threading.Thread(target=actor, args=numbered).start()


def counters() -> dict[str, float]:
    """Returns this process's CPU seconds by kind of thread, and the bytes sent over loopback."""
    process = psutil.Process()
    seconds = {thread.id: thread.user_time + thread.system_time for thread in process.threads()}
    return {
        "cpu": sum(process.cpu_times()[:2]),
        "python": sum(seconds.get(thread.native_id, 0) for thread in threading.enumerate()),
        "main": seconds[threading.main_thread().native_id],
        "bytes": psutil.net_io_counters(pernic=True)["lo"].bytes_sent,
    }


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    settings = parse_settings(arguments, ImpalaSettings(), __doc__, "impala")
    senders = multiprocessing.get_context("spawn").Process(target=send, args=(settings,), daemon=True)
    senders.start()

    from benchmarks.observer import Observer
    from impala_tf.agent import IMPALA
    from rl_core.algorithm import Learner
    from rl_core.training.lifecycle import train_here

    class Idle(Learner):
        def update(self, *arguments: object) -> dict[str, float]:
            return {}

    def is_warm(line: dict[str, float]) -> bool:
        return line["actors"] >= settings.acting.num_actors and line["seconds"] > _WARM_SECONDS

    observer = Observer(_SECONDS, counters, is_warm)
    with tempfile.TemporaryDirectory() as folder:
        own = override(settings, role="learner", run_dir=folder, total_frames=10**15, log_seconds=1.0)
        train_here(
            dataclasses.replace(IMPALA, make_learner=lambda *_: Idle()),
            own,
            stop,
            Console(io.StringIO()),
            [observer],
        )
    senders.kill()
    if len(observer.samples) < 2:
        raise RunError("It was stopped before every actor had been sending for a while.")
    frames, change = observer.change("frames"), observer.change
    print(
        f"{frames / change('seconds'):,.0f} frames/s here, {change('bytes') / frames:,.0f} bytes per frame, "
        f"policy lag {observer.samples[-1]['policy_lag']:.0f}\n"
        f"Frames per CPU second: Reverb's threads {frames / (change('cpu') - change('python')):,.0f}, "
        f"the learner's main thread {frames / change('main'):,.0f}, "
        f"its whole process {frames / change('cpu'):,.0f}"
    )


if __name__ == "__main__":
    run_command(main)
