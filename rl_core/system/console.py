"""Shows progress on the console."""

import contextlib
import shutil
import sys
from collections.abc import Mapping
from typing import Any, TextIO

from tqdm import tqdm

from rl_core.system.streams import open_closed_streams


def short_count(number: float) -> str:
    """Formats a count with an SI suffix, such as 2.50M."""
    return tqdm.format_sizeof(number) if number >= 1000 else f"{number:.0f}"


def format_score(value: float, decimals: int = 2) -> str:
    """Formats a number with `decimals`, or if it is below 1 with as many significant digits as 1 then has."""
    return f"{value:#.{decimals + 1}g}" if 0 < abs(value) < 1 else f"{value:.{decimals}f}"


def time_left(amount: float, speed: float) -> str:
    """Formats the time that `amount` more work takes at `speed`."""
    return f"{tqdm.format_interval(max(0, amount) / speed) if speed > 0 else '?'} left"


class Console:
    """Prints messages and a progress bar."""

    def __init__(self, stream: TextIO | None = None, prefix: str = "") -> None:
        """Writes to `stream`, or stdout. With a `prefix` there is no bar, so runs can share a terminal."""
        open_closed_streams()
        self._stream, self._prefix = stream or sys.stdout, prefix
        self._bar: tqdm | None = None

    def say(self, message: str) -> None:
        """Prints a line without breaking the progress bar."""
        # A closed pipe or a dropped terminal is no reason to lose a week's run.
        with contextlib.suppress(OSError):
            tqdm.write(f"{self._prefix}{message}\n", file=self._stream, end="")
            self._stream.flush()

    def show(self, line: Mapping[str, Any], total_frames: int) -> None:
        """Shows a line of metrics."""
        frames, speed, score = line["frames"], line["frames_per_second"], line["recent_return"]
        left = time_left(total_frames - frames, speed)
        rooms = f"rooms {line['rooms']}, " if "rooms" in line else ""
        median = line.get("human_normalised/median")
        human = "" if median is None else f"median {median:.0%} of human, "
        status = (
            f"{short_count(frames)}/{short_count(total_frames)} frames, {speed:,.0f} frames/s, "
            f"return {'-' if score is None else format_score(score, decimals=1)}, {human}{rooms}{left}"
        )
        self.show_progress(frames, total_frames, status)

    def show_progress(self, frames: int, total_frames: int, status: str) -> None:
        """Updates the progress bar, or prints `status` where there is no bar."""
        if self._prefix or not self._stream.isatty():
            self.say(status)
            return
        # tqdm's own look at the size draws nothing on a terminal that reports none, as in some containers.
        columns, rows = shutil.get_terminal_size()
        if self._bar is None:
            layout = "{percentage:3.0f}%|{bar}| {desc}"
            self._bar = tqdm(
                total=total_frames, file=self._stream, bar_format=layout, ncols=79, nrows=rows or 24
            )
        self._bar.ncols = (columns or 80) - 1
        self._bar.n = min(frames, total_frames)
        self._bar.set_description_str(status)

    def close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
