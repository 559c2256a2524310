"""Starts and stops a Reverb server in this process."""

import tempfile
from collections.abc import Sequence

from rl_core.system.imports import require_reverb
from rl_core.transport.reverb.listening import bypass_proxies, confine, local_host, require_usable

require_reverb("LocalServer", otherwise="use `train`, which needs no server")

import reverb  # noqa: E402


class LocalServer:
    """A Reverb server that only this machine can reach, unless `listen` names an interface or is all."""

    def __init__(
        self, tables: Sequence[reverb.Table], port: int | None = None, listen: str = "loopback"
    ) -> None:
        host = local_host(listen)
        bypass_proxies(host)
        require_usable(listen, port)
        # Without a folder of ours, Reverb makes one and leaves it behind. It looks there only as it starts.
        with tempfile.TemporaryDirectory(prefix="reverb-") as scratch:
            self._server = reverb.Server(tables, port, reverb.checkpointers.DefaultCheckpointer(scratch))
        self.port: int = self._server.port
        try:
            confine(self.port, listen)
        except BaseException:
            self.close()
            raise
        self.address = f"{host}:{self.port}"
        self.client = reverb.Client(self.address)

    def close(self) -> None:
        """Stops the server. Close the writers first, since this does not release a blocked one."""
        self._server.stop()
