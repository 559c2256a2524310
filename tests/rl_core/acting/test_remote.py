"""A learner and its actors on threads, which share nothing but Reverb's port."""

import concurrent.futures
import contextlib
import io
import socket
import threading

import numpy as np
import pytest

from launchers.algorithms import load_algorithm
from rl_core.acting import remote as remote_actors
from rl_core.acting.registry import ActorRegistry, SynchronousBatch
from rl_core.errors import InputError, RunError
from rl_core.system.console import Console
from rl_core.training.remote_actor import act
from tests.harness import read_lines, same_weights, small_run, small_settings, task
from tests.processes import latest, wait_until

VECTOR, ENDLESS = task("Vector"), 10**9


class Part:
    """Networks are built one at a time, so the next part starts only once this one has said `ready`."""

    def __init__(self, threads, ready, function):
        self.stop, self.stream = threading.Event(), io.StringIO()
        self.future = threads.submit(function, self.stop, self.stream)
        self.wait_to_say(ready)

    def wait_to_say(self, text):
        wait_until(lambda: self.future.done() or text in self.stream.getvalue(), text, 120)

    def result(self):
        return self.future.result(120)


class Cast:
    def __init__(self, threads, folder):
        self.threads, self.folder, self.parts = threads, folder, []
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def learner(self, algorithm="impala", **values):
        values = {"env": VECTOR, "role": "learner", "port": self.port} | values
        return self._start(
            "Actors join", lambda stop, stream: small_run(self.folder, algorithm, stop, stream, **values)
        )

    def actor(self, algorithm="impala", ready="Found it", **values):
        values = {"env": VECTOR, "role": "actor", "address": f"127.0.0.1:{self.port}"} | values
        settings = small_settings(algorithm, **values)
        return self._start(
            ready, lambda stop, stream: act(load_algorithm(algorithm), settings, stop, Console(stream))
        )

    def _start(self, ready, function):
        self.parts.append(Part(self.threads, ready, function))
        return self.parts[-1]


@pytest.fixture
def cast(tmp_path):
    with concurrent.futures.ThreadPoolExecutor(8) as threads, contextlib.ExitStack() as stack:
        cast = Cast(threads, tmp_path / "run")
        stack.callback(lambda: [part.stop.set() for part in cast.parts])
        yield cast


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "values"),
    [("impala", {"batch_size": 8, "policy_lag": 1}), ("rnd", {"arms": 3}), ("rnd", {"overlap": True})],
)
def test_remote_actors_give_a_synchronous_run_the_weights_that_threads_do(cast, tmp_path, algorithm, values):
    shared = {"recurrent": True, "normalise_observations": "running"}
    values = shared | values | {"synchronous": True, "num_actors": 2, "envs_per_actor": 2, "seed": 4}
    learner = cast.learner(algorithm, **values)
    actors = [cast.actor(algorithm, task=0, **shared)]
    learner.wait_to_say("Actor 0 has joined")
    actors.append(cast.actor(algorithm, task=1, **shared))
    remote = learner.result()
    assert remote.finished and [actor.result() for actor in actors] == [None, None]
    local = small_run(tmp_path / "local", algorithm, env=VECTOR, **values)
    assert same_weights(remote.network.get_weights(), local.network.get_weights())


def test_an_actor_may_start_first_and_fills_acers_replay(cast):
    actor = cast.actor("acer", ready="looking for", task=7)
    result = cast.learner("acer", replay_start=20, unroll_length=3, prefetch_batches=2).result()
    assert result.finished and actor.result() is None
    last = read_lines(cast.folder / "metrics.jsonl")[-1]
    assert last["replay_updates"] > 1 and last["actors"] == 1 and 0 < last["actor_wait_share"] <= 1


@pytest.mark.parametrize("learners, actors", [(False, None), (True, False)])
def test_an_actor_halves_frames_if_its_learner_does(cast, learners, actors):
    shared = {"env": "pong", "network": "tiny"}
    learner = cast.learner(**shared, halve_frames=learners, total_frames=200)
    actor = cast.actor(**shared, halve_frames=actors)
    assert learner.result().network.spec.observation.is_halved == learners and actor.result() is None


def test_an_actor_that_does_not_fit_is_refused_with_the_difference(cast):
    learner = cast.learner(synchronous=True)
    for values, message in [
        ({"env": "CartPole-v1"}, rf"--env=CartPole-v1 \(the learner has {VECTOR}\)"),
        ({"mlp_sizes": (8, 8)}, r"--mlp_sizes=8,8 \(the learner has 16\)"),
        ({"algorithm": "acer"}, "runs impala, not acer"),
        ({"task": 1}, "--task=1 has no place"),
    ]:
        with pytest.raises(InputError, match=message):
            cast.actor(**values).result()
    with pytest.raises(InputError, match="already in use"):
        small_run(cast.folder.with_name("other"), env=VECTOR, role="learner", port=cast.port)
    cast.actor()
    assert learner.result().finished


@pytest.mark.slow
def test_ppo_names_a_missing_actor_takes_it_back_and_in_the_end_gives_up(cast, monkeypatch):
    monkeypatch.setattr(remote_actors, "_LATENESS_SECONDS", 0.5)
    values = {"num_actors": 2, "envs_per_actor": 2, "total_frames": ENDLESS, "stall_seconds": 12.0}
    learner = cast.learner("rnd", **values, log_seconds=0.0, intrinsic_coefficient=0.0)
    cast.actor("rnd", task=0)
    for news in ("Actor 1 has joined", "Actor 1 is back"):
        learner.wait_to_say("Waiting for actor 1")
        target = latest(cast.folder, "updates") + 2  # One more may come from what the last actor left.
        second = cast.actor("rnd", task=1)
        wait_until(lambda target=target: latest(cast.folder, "updates") >= target, "updates", 120)
        assert news in learner.stream.getvalue()
        second.stop.set()
        second.result()
    with pytest.raises(RunError, match="12 s: nothing is coming from actor 1"):
        learner.result()
    lines = read_lines(cast.folder / "metrics.jsonl")
    assert len(lines) >= 4 and all(line["policy_lag_max"] == 0 for line in lines)


def test_an_actor_gives_up_on_a_learner_that_stays_away(cast):
    learner = cast.learner(total_frames=ENDLESS)
    actor = cast.actor(stall_seconds=2.0)
    learner.wait_to_say("Actor 0 has joined")
    learner.stop.set()
    with pytest.raises(RunError, match=r"No learner has answered at 127\.0\.0\.1"):
        actor.result()


def headers(*rows):
    names = ("env_id", "sender", "serial", "update", "waited")
    return np.array([(*row, 0) for row in rows], [(name, np.int64) for name in names])


def test_a_synchronous_batch_drops_stale_repeated_and_orphaned_unrolls():
    batch = SynchronousBatch(small_settings(num_actors=2, envs_per_actor=2).acting, update=5)
    rows = [
        (0, 10, 4, 4),  # For the update before.
        (2, 20, 5, 5),  # Its sender dies before the other half.
        (0, 10, 5, 5),
        (0, 10, 5, 5),  # Sent again after a cut.
        (3, 21, 1, 5),
    ]
    batch.add(np.arange(5), headers(*rows))
    assert batch.missing == [0, 1]
    batch.add(np.arange(5, 8), headers((2, 21, 1, 5), (1, 10, 5, 5), (3, 22, 1, 5)))
    assert batch.missing == [] and batch.records().tolist() == [3, 6, 5, 4]


def test_two_actors_with_one_number_get_one_warning():
    said = []
    registry = ActorRegistry(envs_per_actor=2, say=said.append)
    for sender in (1, 2, 1, 2, 1):
        registry.note(headers((6, sender, 0, 0)))
    assert len(said) == 3 and said[-1].startswith("Warning: two actors seem to have --task=3")
