"""Who can reach Reverb's port. Both hosts are network namespaces made here, with no route out."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from rl_core.errors import InputError
from rl_core.transport.listening import require_usable

SERVER = """
import sys
from tests.harness import reverb_server, small_network, unrolls_through_reverb
settings, network = small_network(env="CartPole-v1", listen=sys.argv[1])
unrolls_through_reverb(settings, network, count=1)
with reverb_server(settings, network) as (server, _):
    print(server.port, flush=True)
    sys.stdin.read()
"""
VISITOR = "import socket, sys; socket.create_connection(('10.99.0.1', int(sys.argv[1])), timeout=10)"


@pytest.fixture(scope="module")
def two_hosts():
    hosts = [f"rl-test-{os.getpid()}-{index}" for index in (1, 2)]
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", hosts[0]], capture_output=True).returncode
    ):
        pytest.skip("Network namespaces take root and iproute2.")
    commands = [
        f"netns add {hosts[1]}",
        f"-n {hosts[0]} link add wire type veth peer name wire netns {hosts[1]}",
    ]
    for index, host in enumerate(hosts, start=1):
        commands += [f"-n {host} address add 10.99.0.{index}/24 dev wire"]
        commands += [f"-n {host} link set {device} up" for device in ("lo", "wire")]
    try:
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield [["ip", "netns", "exec", host, sys.executable, "-c"] for host in hosts]
    finally:
        for host in hosts:
            subprocess.run(["ip", "netns", "delete", host])


@pytest.mark.parametrize(("listen", "is_open"), [("loopback", False), ("wire", True), ("all", True)])
def test_another_host_is_refused_unless_asked_for(two_hosts, listen, is_open):
    here, elsewhere = two_hosts
    with subprocess.Popen(
        [*here, SERVER, listen], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        port = str(int(server.stdout.readline()))
        visit = subprocess.run([*elsewhere, VISITOR, port], capture_output=True, text=True)
    assert visit.returncode == 0 if is_open else "ConnectionRefusedError" in visit.stderr


def test_a_port_in_use_and_an_unknown_interface_are_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        require_usable("loopback", taken.getsockname()[1])
    with pytest.raises(InputError, match="--listen=nowhere0 must be"):
        require_usable("nowhere0", None)
