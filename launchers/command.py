"""What every command does around its work: signals, error messages and the exit status."""

import atexit
import faulthandler
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn

from rl_core.errors import InputError, RunError, explain
from rl_core.settings.training import RunSettings
from rl_core.system.machine import prepare_libraries
from rl_core.system.streams import forgive_output_errors
from rl_core.system.watchdog import GRACE_SECONDS, HANG_UP, Watchdog, exit_now, watch_main_thread

Main = Callable[[Sequence[str], threading.Event], None]


def run_command(main: Main, has_work_to_save: bool = True) -> NoReturn:
    """Calls `main` and exits: 0 done, 2 bad input, 1 failed, 128 + signal if a signal set its event."""
    forgive_output_errors()
    prepare_libraries()
    # On a descriptor of its own, so that a native crash shows even while stderr is diverted.
    faulthandler.enable(os.dup(2))
    # A closed terminal saves too, unless nohup asked for that to be ignored.
    hang_up = [number for number in HANG_UP if signal.getsignal(number) != signal.SIG_IGN]
    watchdog = Watchdog(
        signal.SIGINT, signal.SIGTERM, *hang_up, grace_seconds=GRACE_SECONDS * has_work_to_save
    )
    watch_main_thread(RunSettings.stall_seconds)  # Until a run gives its own.
    status = 1
    atexit.register(lambda: _exit_if_actors_run(status))  # Before the run's handlers, so it comes after them.
    try:
        main(sys.argv[1:], watchdog.stop)
        status = 128 + watchdog.received if watchdog.received else 0
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        status = 2
    except (RunError, OSError) as error:
        print(explain(error), file=sys.stderr)
    sys.exit(status)


def _exit_if_actors_run(status: int) -> None:
    """Exits at once if a slow step has outlasted the run. Its thread could crash Python's own shutdown."""
    if any(thread.name.startswith("actor-") for thread in threading.enumerate()):
        exit_now(status)
