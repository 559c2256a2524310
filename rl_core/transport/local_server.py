"""Starts and stops a Reverb server in this process."""

import os
import tempfile
from collections.abc import Sequence

import reverb

from rl_core.transport.listening import confine, local_host


class LocalServer:
    def __init__(
        self, tables: Sequence[reverb.Table], port: int | None = None, listen: str = "loopback"
    ) -> None:
        host = local_host(listen)
        # gRPC would send even this process's calls to itself through a proxy, if one is set.
        exempt = os.environ.get("no_grpc_proxy", os.environ.get("no_proxy", "")).split(",")  # noqa: SIM112
        os.environ["no_grpc_proxy"] = ",".join(sorted({host, *exempt} - {""}))  # noqa: SIM112
        # Without a folder of ours, Reverb makes one and leaves it behind.
        self._scratch = tempfile.TemporaryDirectory(prefix="reverb-")
        checkpointer = reverb.checkpointers.DefaultCheckpointer(self._scratch.name)
        self._server = reverb.Server(tables, port, checkpointer)
        self.port: int = self._server.port
        try:
            confine(self.port, listen)
        except BaseException:
            self.close()
            raise
        self.address = f"{host}:{self.port}"
        self.client = reverb.Client(self.address)

    def close(self) -> None:
        """Close the writers first: stopping the server does not release a blocked one."""
        self._server.stop()
        self._scratch.cleanup()
