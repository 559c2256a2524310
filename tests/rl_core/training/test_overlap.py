import threading

import pytest

from rl_core import Callback
from rl_core.acting.actor import Actor
from rl_core.errors import InputError
from tests.harness import read_lines, same_weights, small_run, small_settings, task

RUN = {"env": task("Vector"), "synchronous": True, "num_actors": 2, "envs_per_actor": 2, "log_seconds": 0.0}


def test_an_overlap_learns_what_a_lag_of_one_does(tmp_path):
    variants = [{"overlap": True}, {"policy_lag": 1}, {}]
    overlapped, lagged, plain = (
        small_run(tmp_path / str(index), **RUN, **values).network.get_weights()
        for index, values in enumerate(variants)
    )
    assert same_weights(overlapped, lagged) and not same_weights(overlapped, plain)


def test_ppos_actors_play_the_next_rollout_before_the_update_has_ended(tmp_path, monkeypatch):
    played, unroll, waits = threading.Semaphore(0), Actor.unroll, []

    def counted(*arguments):
        result = unroll(*arguments)
        played.release()
        return result

    class Wait(Callback):
        def on_update(self, run):
            due = 2 if waits else 4
            waits.append(all(played.acquire(timeout=60) for _ in range(due)))

    monkeypatch.setattr(Actor, "unroll", counted)
    small_run(tmp_path, "rnd", hooks=[Wait()], **RUN, overlap=True, bonus="none", total_frames=80)
    lags = [line["policy_lag"] for line in read_lines(tmp_path / "metrics.jsonl")]
    assert len(lags) > 3 and lags == [0] + [1] * (len(lags) - 1) and waits == [True] * len(lags)


def test_an_asynchronous_run_refuses_it():
    with pytest.raises(InputError, match="Leave out --overlap, or add --synchronous"):
        small_settings(overlap=True)
