"""A timeout that a pause of the process, as with Ctrl-Z, does not use up."""

import time

_LONGEST_GAP_SECONDS = 3.0


class Patience:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.renew()

    def renew(self) -> None:
        self._left, self._asked_at = self._seconds, time.monotonic()

    def is_spent(self) -> bool:
        """Ask at least every few seconds."""
        now = time.monotonic()
        self._left -= min(now - self._asked_at, _LONGEST_GAP_SECONDS)
        self._asked_at = now
        return self._left < 0
