"""Steps Gymnasium environments in worker processes, since one process's Python uses only one core."""

import contextlib
import subprocess
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from rl_core.environments.batch import Outcome
from rl_core.environments.pipes import DEATH, PipedProcess
from rl_core.errors import InputError, RunError
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.watchdog import WatchedCall

_CLOSE_SECONDS = 2.0


class WorkerError(Exception):
    """Holds the traceback of an error in a worker, as text."""


class ProcessSimulator:
    """A `Simulator` whose workers each step a share of the environments. They get the seeds of one batch."""

    def __init__(
        self, make: Callable[[], gymnasium.Env], settings: EnvironmentSettings, size: int, processes: int
    ) -> None:
        self.size, self._name = size, settings.env
        try:
            recipe = cloudpickle.dumps(make)
        except Exception as error:
            raise InputError(
                f"{settings.env} cannot be sent to a worker process ({error}). Define it in a module, or "
                "pass --env_processes=0."
            ) from None
        shares = np.array_split(np.arange(size), min(size, processes))
        self._starts = [int(share[0]) for share in shares]
        self._workers = [PipedProcess("-m", "rl_core.environments.worker") for _ in shares]
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            answers = self._call("make", [(recipe, settings, len(share)) for share in shares])
            on_failure.pop_all()
        self.spec, self.frames_per_second = answers[0]

    def reset(self, seed: int) -> np.ndarray:
        observations, extras = zip(
            *self._call("reset", [seed + start for start in self._starts]), strict=True
        )
        self._join_extras(extras)
        return np.concatenate(observations)

    def step(self, actions: np.ndarray) -> Outcome:
        outcomes, extras = zip(*self._call("step", np.split(actions, self._starts[1:])), strict=True)
        self._join_extras(extras)
        *fields, _ = zip(*outcomes, strict=True)
        return Outcome(*map(np.concatenate, fields))

    def render(self) -> np.ndarray:
        raise RunError("Environments in worker processes cannot be filmed.")

    def close(self) -> None:
        for worker in self._workers:  # All close their environments at once.
            with contextlib.suppress(OSError):
                worker.process.stdin.close()
        for worker in self._workers:
            worker.close(_CLOSE_SECONDS)

    def _join_extras(self, parts: Sequence[dict[str, np.ndarray]]) -> None:
        self.extras = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _call(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        for worker, argument in zip(self._workers, arguments, strict=True):
            with contextlib.suppress(*DEATH):  # Receiving will report it.
                worker.send((method, argument))
        return [self._answer(index, is_start=method != "step") for index in range(len(self._workers))]

    def _answer(self, index: int, is_start: bool) -> Any:
        worker = self._workers[index]
        name = f"Worker {index} of {self._name} (process {worker.process.pid})"
        try:
            with WatchedCall(name, is_start, end=worker.process.kill):
                answer, failure = worker.receive()
        except DEATH:
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.process.wait(_CLOSE_SECONDS)
            raise RunError(
                f"{name} has died, with exit status {worker.process.returncode}. libraries.log in the run "
                "folder has what it printed, and --env_processes=0 runs without workers."
            ) from None
        if failure:
            is_input, message, trace = failure
            raise (InputError if is_input else RunError)(message) from (WorkerError(trace) if trace else None)
        return answer
