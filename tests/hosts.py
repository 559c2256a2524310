"""Hosts on one switch, as network namespaces with no route out."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest


def ip(arguments):
    return subprocess.run(["ip", *arguments.split()], check=True, capture_output=True, text=True).stdout


class Host:
    """Its interface is called wire."""

    def __init__(self, switch, number):
        self.name, self.address = f"{switch}-{number}", f"10.99.0.{number}"
        self._port = f"-n {switch} link set port{number}"
        self._plug = f"-n {switch} link add port{number} type veth peer name wire netns {self.name}"

    def create(self):
        ip(f"netns add {self.name}")
        ip(self._plug)
        ip(f"{self._port} master bridge0 up")
        ip(f"-n {self.name} address add {self.address}/24 dev wire")
        for device in ("lo", "wire"):
            ip(f"-n {self.name} link set {device} up")

    def __call__(self, arguments):
        """The command that runs `arguments` on this host."""
        return ["ip", "netns", "exec", self.name, *arguments]

    def cut(self):
        """Packets are lost without a word."""
        ip(f"{self._port} nomaster")

    def mend(self):
        ip(f"{self._port} master bridge0")

    def processes(self):
        return [int(pid) for pid in ip(f"netns pids {self.name}").split()]

    def crash(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def network(size):
    switch = f"rl-test-{os.getpid()}-{os.urandom(2).hex()}"
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", switch], capture_output=True).returncode
    ):
        pytest.skip("Network namespaces take root and iproute2.")
    with contextlib.ExitStack() as stack:
        stack.callback(ip, f"netns delete {switch}")
        ip(f"-n {switch} link add bridge0 up type bridge")
        hosts = [Host(switch, number) for number in range(1, size + 1)]
        for host in hosts:
            stack.callback(ip, f"netns delete {host.name}")
            host.create()
            stack.callback(host.crash)
        yield hosts
