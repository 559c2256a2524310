"""A process that steps some Gymnasium environments for a `ProcessSimulator`. It loads no TensorFlow."""

import contextlib
import os
import pickle
import random
import sys
import threading
import time
import traceback
from typing import Any, BinaryIO

import numpy as np
import psutil

from rl_core.environments.conversion import blaming_environment
from rl_core.environments.gymnasium_simulator import GymnasiumSimulator
from rl_core.errors import InputError, RunError


class _Environments:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack = stack

    def make(self, request: tuple[bytes, Any, int]) -> tuple[Any, ...]:
        recipe, settings, size = request
        with blaming_environment(settings.env):
            self._simulator = GymnasiumSimulator(pickle.loads(recipe), settings, size, render=False)
        self._stack.callback(self._simulator.close)
        return self._simulator.spec, self._simulator.frames_per_second

    def reset(self, seed: int) -> tuple[Any, ...]:
        # Some environments draw from the global generators.
        random.seed(seed)
        np.random.seed(seed)
        return self._simulator.reset(seed), self._simulator.extras

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        return self._simulator.step(actions), self._simulator.extras


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    """Answers each (method, argument) with (result, failure), until the trainer closes its end."""
    with contextlib.ExitStack() as stack, contextlib.suppress(EOFError):
        environments = _Environments(stack)
        while True:
            method, argument = pickle.load(requests)
            try:
                reply: tuple[Any, Any] = getattr(environments, method)(argument), None
            except (InputError, RunError) as error:
                trace = "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
                reply = None, (isinstance(error, InputError), str(error), trace)
            pickle.dump(reply, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


def _exit_with(parent: psutil.Process) -> None:
    """Exits once the trainer has gone, even if an environment hangs."""
    with contextlib.suppress(psutil.NoSuchProcess):
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    time.sleep(2)  # Environments that do not hang get time to close.
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with, args=[psutil.Process(os.getppid())], daemon=True).start()
    with contextlib.suppress(ConnectionError), os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # Whatever an environment prints must stay out of the answers.
        sys.stdout = sys.stderr
        serve(sys.stdin.buffer, pipe)
