"""Who can reach Reverb's port. Both hosts are network namespaces made here, with no route out."""

import socket
import subprocess
import sys

import pytest

from rl_core.errors import InputError
from rl_core.transport.reverb.listening import require_usable
from tests.hosts import network

SERVER = """
import sys
from tests.harness import small_transport, small_network, transported_unrolls
settings, network = small_network(env="CartPole-v1", listen=sys.argv[1])
transported_unrolls(settings, network, count=1)
with small_transport(settings, network) as (server, _):
    print(server.port, flush=True)
    sys.stdin.read()
"""
VISITOR = "import socket, sys; socket.create_connection(('10.99.0.1', int(sys.argv[1])), timeout=10)"


@pytest.mark.slow
@pytest.mark.parametrize(("listen", "is_open"), [("loopback", False), ("wire", True), ("all", True)])
def test_another_host_is_refused_unless_asked_for(listen, is_open):
    with (
        network(2) as (here, elsewhere),
        subprocess.Popen(
            here([sys.executable, "-c", SERVER, listen]),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as server,
    ):
        port = str(int(server.stdout.readline()))
        visit = subprocess.run(
            elsewhere([sys.executable, "-c", VISITOR, port]), capture_output=True, text=True
        )
    assert visit.returncode == 0 if is_open else "ConnectionRefusedError" in visit.stderr


def test_a_port_in_use_and_an_unknown_interface_are_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        require_usable("loopback", taken.getsockname()[1])
    with pytest.raises(InputError, match="--listen=nowhere0 must be"):
        require_usable("nowhere0", None)
