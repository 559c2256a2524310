"""What the memory back end promises beyond the protocols."""

import psutil
import pytest

from rl_core.errors import InputError
from rl_core.settings.bonus import SAMPLERS
from rl_core.training.recorder import Recorder
from tests.harness import same_weights, small_run, task

RUN = {"env": task("Vector"), "transport": "memory", "synchronous": True, "num_actors": 2, "batch_size": 8}


def listening_ports():
    return {socket.laddr for socket in psutil.Process().net_connections() if socket.status == "LISTEN"}


@pytest.mark.parametrize(
    ("algorithm", "values"),
    [
        ("impala", {"replayed_unrolls": 4}),
        ("acer", {"replay_start": 0, "replay_ratio": 2}),
        *(("rnd", {"sampler": name, "buffer_rollouts": 2, "epochs": 1}) for name in SAMPLERS[:-1]),
        ("rnd", {"sampler": "rooms", "env": task("Corridor"), "minibatch_sampling": "advantage"}),
    ],
    ids=str,
)
def test_a_synchronous_run_repeats_exactly_and_opens_no_port(tmp_path, monkeypatch, algorithm, values):
    before, seen, record = listening_ports(), set(), Recorder.record
    monkeypatch.setattr(Recorder, "record", lambda *all: seen.update(listening_ports()) or record(*all))
    first, again = (small_run(tmp_path / name, algorithm, **RUN | values) for name in "ab")
    assert same_weights(first.network.get_weights(), again.network.get_weights())
    assert seen <= before


def test_it_refuses_actors_in_other_processes(tmp_path):
    with pytest.raises(InputError, match="--role=learner"):
        small_run(tmp_path, **RUN, role="learner")
