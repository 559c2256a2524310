import concurrent.futures
import contextlib
import threading

import gymnasium
import numpy as np
import psutil
import pytest

from rl_core import RunError
from rl_core.environments.factory import make_environments
from rl_core.environments.random_play import random_step
from rl_core.system.watchdog import HangDetector
from tests.harness import small_network, small_run, small_settings, task, user_task
from tests.processes import wait_until
from tests.user_tasks import variant


def workers():
    return [
        child for child in psutil.Process().children() if "rl_core.environments.worker" in child.cmdline()
    ]


@contextlib.contextmanager
def opened(env, processes=2, **values):
    settings = small_settings(env=env, **values).environment
    with contextlib.closing(make_environments(settings, 3, seed=10, processes=processes)) as environments:
        yield environments
    assert not workers()


@pytest.mark.parametrize("env", [user_task("Buttons"), "OnlyHere-v0"])
def test_workers_play_the_same_episodes(env, monkeypatch):
    registration = gymnasium.envs.registration.EnvSpec(
        "OnlyHere-v0", variant(info=lambda self: {"n": self.steps})
    )
    monkeypatch.setitem(gymnasium.registry, "OnlyHere-v0", registration)

    def played(processes):
        generator, rows = np.random.default_rng(0), []
        with opened(env, processes, log_info="n", max_episode_frames=5) as environments:
            assert len(workers()) == processes
            for _ in range(14):
                random_step(environments, generator)
                rows.append((*environments.current, environments.simulator.extras))
        return rows

    np.testing.assert_equal(played(2), played(0))


def three_steps(environments):
    for _ in range(3):
        environments.step(np.zeros(3, np.int32))


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ("dies", r"Worker 1 of .*Troubled \(process \d+\) has died, with exit status 7"),
        ("raises", "ZeroDivisionError"),
    ],
)
def test_a_worker_that_fails_is_named(trouble, message):
    with opened(user_task("Troubled"), env_kwargs={"trouble": trouble}) as environments:
        with pytest.raises(RunError, match=message) as failure:
            three_steps(environments)
        assert ("user_tasks.py" in str(failure.value.__cause__)) == (trouble == "raises")


def test_a_worker_that_hangs_is_named_and_ended():
    with (
        opened(user_task("Troubled"), env_kwargs={"trouble": "hangs"}) as environments,
        concurrent.futures.ThreadPoolExecutor(1) as pool,
    ):
        thread, detector = pool.submit(threading.current_thread).result(), HangDetector(stall_seconds=2)
        stepping = pool.submit(three_steps, environments)
        assert wait_until(lambda: detector.check([thread]), "the hang").startswith("Worker 1 of")
        assert isinstance(stepping.exception(60), RunError)


def test_an_environment_that_needs_the_main_thread_trains_with_the_remedy_that_it_is_given(tmp_path):
    values = {"env": user_task("SetsAlarm"), "total_frames": 20}
    with pytest.raises(RunError, match="--env_processes=1"):
        small_run(tmp_path, **values)
    assert small_run(tmp_path, env_processes=1, **values).finished and not workers()


def test_auto_gives_a_slow_environment_a_worker_for_each_core(monkeypatch):
    monkeypatch.setattr("rl_core.training.setup.allotted_cpus", lambda: 3)
    assert small_network(env=task("Slow"), env_processes="auto")[0].environment.env_processes == 3
