"""A Python process that answers pickled messages over its standard streams."""

import contextlib
import os
import pickle
import subprocess
import sys
from typing import Any

DEATH = (EOFError, OSError, pickle.UnpicklingError)
"""What sending or receiving raises once the process has died."""


class PipedProcess:
    """Starts Python with `arguments`. Unlike multiprocessing, it never runs the user's script again."""

    def __init__(self, *arguments: str | os.PathLike[str]) -> None:
        # In a session of its own, so that Ctrl-C reaches only the trainer, which then ends it.
        self.process: Any = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def send(self, message: object) -> None:
        pickle.dump(message, self.process.stdin, pickle.HIGHEST_PROTOCOL)
        self.process.stdin.flush()

    def receive(self) -> Any:
        return pickle.load(self.process.stdout)

    def close(self, grace_seconds: float = 0) -> None:
        """Closes its input, and kills it unless it exits within `grace_seconds`."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self.process.stdin.close()
            self.process.wait(grace_seconds)
        self.process.kill()
        with contextlib.suppress(OSError), self.process:  # Closes its pipes, and waits for it.
            pass
