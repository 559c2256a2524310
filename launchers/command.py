"""What every command does around its work: signals, error messages and the exit status."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import NoReturn

from rl_core.errors import InputError, RunError
from rl_core.runtime import prepare_libraries

Main = Callable[[Sequence[str], threading.Event], None]


def run_command(main: Main) -> NoReturn:
    """Calls `main` and exits: 0 done, 2 bad input, 1 failed, 128 + signal if a signal set its event."""
    prepare_libraries()
    # On a descriptor of its own, so that a native crash shows even while stderr is diverted.
    faulthandler.enable(os.dup(2))
    stop, received = threading.Event(), []

    def request_stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal may arrive while this holds the event's lock.
            stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, request_stop)
    try:
        main(sys.argv[1:], stop)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (RunError, OSError) as error:
        if error.__cause__ is not None:
            traceback.print_exception(error.__cause__)
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    sys.exit(128 + received[0] if received else 0)
