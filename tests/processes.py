"""Commands that run in the background while a test watches what they print."""

import contextlib
import re
import subprocess
import sys
import time

from rl_core.storage.log_reading import last_line


def command(name, *arguments):
    return [sys.executable, "-m", f"launchers.{name}", *arguments]


def run(name, *arguments, **options):
    return subprocess.run(command(name, *arguments), capture_output=True, text=True, timeout=400, **options)


def wait_until(condition, what, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.05)
    return result


def latest(folder, name):
    return last_line(folder / "metrics.jsonl").get(name, 0)


class Background(subprocess.Popen):
    def __init__(self, arguments, log, **options):
        self.log = log
        with log.open("w") as output:
            super().__init__(arguments, stdout=output, stderr=subprocess.STDOUT, **options)

    @property
    def output(self):
        return self.log.read_text()

    def wait_until(self, condition):
        def holds():
            has_ended = self.poll() is not None
            result = condition()
            assert result or not has_ended, self.output
            return result

        return wait_until(holds, lambda: f"a process that printed:\n{self.output}")

    def wait_to_say(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.output))

    def wait_for_updates(self, folder, count=1):
        before = latest(folder, "updates")
        self.wait_until(lambda: latest(folder, "updates") >= before + count)


@contextlib.contextmanager
def starter(folder):
    """Yields a function that starts a command. Whatever is left running at the end is killed."""
    started = []

    def start(arguments, **options):
        started.append(Background(arguments, folder / f"{len(started)}.log", **options))
        return started[-1]

    try:
        yield start
    finally:
        for process in started:
            process.kill()
            process.wait()
