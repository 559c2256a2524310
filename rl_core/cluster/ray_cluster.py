"""A connection to Ray, which decides where each job runs and starts it again if its node dies."""

import concurrent.futures
import contextlib
import logging
import math
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import ray

from rl_core.cluster.ray_errors import as_our_errors
from rl_core.cluster.ray_run import ActorResources, learner_job
from rl_core.cluster.ray_worker import EXCHANGE_SECONDS, Relay, run_job, sees
from rl_core.cluster.workload import Workload
from rl_core.environments.specs import EnvironmentSpec
from rl_core.errors import InputError
from rl_core.settings.fields import override
from rl_core.settings.placement import split_address
from rl_core.settings.training import TrainingSettings
from rl_core.system.console import Console
from rl_core.system.files import UNFINISHED_SUFFIX, require_writable
from rl_core.system.machine import allotted_cpus
from rl_core.system.plugins import is_from_script
from rl_core.system.watchdog import GRACE_SECONDS
from rl_core.training.resolve import resolve
from rl_core.transport.reverb.listening import bypass_proxies

if TYPE_CHECKING:
    from rl_core.algorithm import Algorithm

_HEAD_PORT, _CONNECT_SECONDS, _PROBE_SECONDS, _RETRIES = 6379, 5, 60, 3
_NODE_ID = "ray.io/node-id"
Node = dict[str, Any]


class RayCluster:
    """Connects to Ray, starts jobs on it, and relays their output to the console."""

    def __init__(self, address: str | None, console: Console) -> None:
        self._console, self._is_ours = console, not ray.is_initialized()
        if self._is_ours:
            _connect(address)
        self._nodes: list[Node] = [node for node in ray.nodes() if node["Alive"]]
        here = {_NODE_ID: ray.get_runtime_context().get_node_id()}
        self._relay = ray.remote(num_cpus=0, label_selector=here)(Relay).remote()
        self._jobs: list[concurrent.futures.Future] = []
        self._closed = threading.Event()
        self._relay_thread = threading.Thread(target=self._relay_output, name="relay", daemon=True)
        self._relay_thread.start()

    def require_reachable(self, settings: TrainingSettings) -> None:
        """Refuses a run whose parts could not find each other, or their code."""
        if len(self._nodes) > 1 and settings.acting.listen == "loopback":
            raise InputError(
                f"The cluster has {len(self._nodes)} nodes, and Reverb listens on loopback. On a network "
                "that you trust, pass --listen=all or an interface's name. Reverb has no authentication."
            )
        for reference in filter(is_from_script, [settings.environment.env, settings.model.network or ""]):
            raise InputError(f"Ray's workers cannot import {reference}. Put it in a module.")

    def train(
        self,
        algorithm: "Algorithm",
        settings: TrainingSettings,
        spec: EnvironmentSpec,
        folder: Path,
        stop: threading.Event,
    ) -> None:
        """Trains one run on the cluster.

        Returns when the learner has, or once `stop` is set. `close` then lets it save.
        """
        wants_gpu = settings.run.device != "cpu"
        homes = self._nodes_that_see(folder)
        home = max(homes, key=lambda node: (wants_gpu * _count([node], "GPU"), _count([node], "CPU")))
        gpus = min(settings.run.replicas or 1, _count([home], "GPU")) * wants_gpu
        learner_cpus = max(1, _count([home], "CPU") // (1 if len(self._nodes) > 1 else 2))
        acting_cpus = max(1, _count(self._nodes, "CPU") - learner_cpus)
        layout = resolve(settings, spec, acting_cpus).acting.layout
        # Each part reserves at most half its share, so that a lost node's actors find room elsewhere.
        share = acting_cpus / layout.actors
        resources = ActorResources(max(1, int(share)), _reservable(share / 2))
        placed = override(
            settings, run_dir=str(folder), num_actors=layout.actors, envs_per_actor=layout.envs_per_actor
        )
        automatic = [name for name in ("num_actors", "envs_per_actor") if not getattr(settings.acting, name)]
        self._console.say(f"Ray: {len(self._nodes)} nodes, {_count(self._nodes, 'CPU')} CPUs.")
        learner = self._start(
            learner_job,
            (algorithm, placed, resources, automatic),
            learner_cpus,
            homes,
            num_cpus=_reservable(learner_cpus / 2),
            num_gpus=gpus,
            max_calls=1,
        )
        while concurrent.futures.wait([learner], 0.1).not_done:
            if stop.is_set():
                return
        with as_our_errors():
            learner.result()

    def pool(self, workload: Workload, folder: Path) -> "RayPool":
        """Returns a pool on the nodes that share `folder`. Closing it closes this connection."""
        homes = self._nodes_that_see(folder)
        if len(homes) < len(self._nodes):
            self._console.say(f"Only {len(homes)} of {len(self._nodes)} nodes share {folder}. The rest idle.")
        cpus, gpus = _count(homes, "CPU"), _count(homes, "GPU") * workload.wants_gpu
        workers = workload.workers_on(cpus, gpus)
        each = max(1, min(cpus // workers, max(_count([node], "CPU") for node in homes)))
        options = {
            "num_cpus": _reservable(min(each, cpus / workers)),
            "num_gpus": gpus and 1 / math.ceil(workers / gpus),
            "max_calls": 0 if workload.reuses_processes else 1,
        }

        def run(job: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
            with as_our_errors():
                return self._start(job, arguments, each, homes, **options).result()

        return RayPool(workers, each, run, self.close)

    def close(self) -> None:
        """Stops the jobs, gives them time to save, and disconnects.

        Ray ends whatever is left when the connection closes.
        """
        if self._closed.is_set():
            return
        self._relay.stop.remote()
        concurrent.futures.wait(self._jobs, GRACE_SECONDS - 4)
        self._closed.set()
        self._relay_thread.join(_CONNECT_SECONDS)
        for job in self._jobs:
            job.cancel()
        ray.kill(self._relay)
        if self._is_ours:
            ray.shutdown()

    def _start(
        self,
        job: Callable[..., Any],
        arguments: tuple[Any, ...],
        cpus: int,
        homes: list[Node],
        **options: Any,
    ) -> concurrent.futures.Future:
        """Submits a job as a Ray task. A job that is restarted resumes from its folder."""
        among = {_NODE_ID: f"in({','.join(node['NodeID'] for node in homes)})"}
        task = ray.remote(max_retries=_RETRIES, label_selector=among, **options)(run_job)
        future = task.remote(cloudpickle.dumps((job, arguments)), cpus, self._relay).future()
        self._jobs.append(future)
        return future

    def _nodes_that_see(self, folder: Path) -> list[Node]:
        require_writable(folder, "run_dir")
        nodes = [node for node in self._nodes if _count([node], "CPU")]
        with tempfile.NamedTemporaryFile(dir=folder, suffix=UNFINISHED_SUFFIX) as marker:
            probes = [
                ray.remote(num_cpus=0, label_selector={_NODE_ID: node["NodeID"]})(sees)
                .remote(Path(marker.name))
                .future()
                for node in nodes
            ]
            answered = concurrent.futures.wait(probes, _PROBE_SECONDS).done
        with as_our_errors():
            homes = [node for node, p in zip(nodes, probes, strict=True) if p in answered and p.result()]
        if not homes:
            raise InputError(f"No node with CPUs can reach {folder}. Choose a folder on shared storage.")
        return homes

    def _relay_output(self) -> None:
        with contextlib.suppress(ray.exceptions.RayError):
            is_last = False
            while not is_last:
                is_last = self._closed.wait(EXCHANGE_SECONDS)
                if printed := ray.get(self._relay.collect.remote()):
                    self._console.say(printed.removesuffix("\n"))


class RayPool:
    """Runs a pool's jobs on Ray. Its threads only limit how many jobs Ray is given at once."""

    def __init__(
        self, workers: int, cpus_each: int, run: Callable[..., Any], close: Callable[[], None]
    ) -> None:
        self.workers, self.cpus_each, self._run, self._close = workers, cpus_each, run, close
        self._threads = concurrent.futures.ThreadPoolExecutor(workers)

    def submit(self, job: Callable[..., Any], *arguments: Any) -> concurrent.futures.Future:
        return self._threads.submit(self._run, job, arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._close()


def _connect(address: str | None) -> None:
    host, port = split_address(address)
    bypass_proxies(host)
    if address:
        address = f"{host}:{port or _HEAD_PORT}"
        try:  # Ray itself would try for minutes.
            socket.create_connection((host.strip("[]"), port or _HEAD_PORT), _CONNECT_SECONDS).close()
        except OSError as error:
            raise InputError(f"No Ray head answers at --address={address} ({error}). Start one.") from error
    handler = signal.getsignal(signal.SIGTERM)
    quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
    try:
        ray.init(address or "auto", **quiet)
    except ConnectionError as error:
        if address:
            raise InputError(f"Ray at --address={address} cannot be joined: {error}") from error
        ray.init("local", num_cpus=allotted_cpus(), include_dashboard=False, **quiet)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)  # Ray's own would exit without a save.


def _count(nodes: list[Node], resource: str) -> int:
    return int(sum(node["Resources"].get(resource, 0) for node in nodes))


def _reservable(cpus: float) -> float:
    """Rounds `cpus` to an amount that Ray can reserve: it takes fractions only below 1."""
    return int(cpus) if cpus >= 1 else max(0.001, math.floor(cpus * 1000) / 1000)
