"""Decides who can reach Reverb, which always binds to every interface and has no authentication."""

import os
import socket

import psutil

from rl_core.errors import InputError, RunError

_LOOPBACK = "127.0.0.1"


def local_host(listen: str) -> str:
    """Returns the address at which this process reaches a server that listens as `--listen` says."""
    if listen in ("loopback", "all"):
        return _LOOPBACK
    addresses = {
        name: entry.address
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET
    }
    if listen not in addresses:
        raise InputError(
            f"--listen={listen} must be loopback, all, or an interface with an IPv4 address: "
            f"{', '.join(addresses)}."
        )
    return addresses[listen]


def bypass_proxies(host: str) -> None:
    """Exempts `host` from any proxy, through which gRPC would send even this process's calls to itself."""
    exempt = os.environ.get("no_grpc_proxy", os.environ.get("no_proxy", "")).split(",")  # noqa: SIM112
    os.environ["no_grpc_proxy"] = ",".join(sorted({host.strip("[]"), *exempt} - {""}))  # noqa: SIM112


def require_usable(listen: str, port: int | None) -> None:
    """Refuses an unknown interface, and a port in use, which Reverb would share without a word."""
    local_host(listen)
    if port is None:
        return
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", port))
        except OSError as error:
            raise InputError(
                f"--port={port} cannot be used ({error.strerror}). Stop what holds it, or choose another."
            ) from error


def confine(port: int, listen: str) -> None:
    """Ties this process's sockets that listen on `port` to one interface."""
    if listen == "all":
        return
    interface = "lo" if listen == "loopback" else listen
    listeners = [
        connection.fd
        for connection in psutil.Process().net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN and connection.laddr.port == port
    ]
    try:
        if not listeners:
            raise OSError("its socket was not found")
        for descriptor in listeners:
            with socket.socket(fileno=os.dup(descriptor)) as listener:
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
    except OSError as error:
        raise RunError(
            f"Reverb's port {port} cannot be confined to {interface}: {error}. That takes root, "
            "or Linux 5.7 or later. Behind a firewall, --listen=all runs without it."
        ) from error
