import contextlib
import os
import signal

import pytest

from rl_core.cluster.process_pool import ProcessPool
from rl_core.errors import RunError
from tests.jobs import die, identify, wait_for_stop
from tests.processes import wait_until


def test_a_worker_that_dies_fails_only_its_own_job():
    with contextlib.closing(ProcessPool(1, reuses_processes=True)) as pool:
        first, again, dead, after = (pool.submit(job) for job in (identify, identify, die, identify))
        assert first.result(60) == again.result(60) != after.result(60)
        with pytest.raises(RunError, match="worker has died"):
            dead.result(60)


def test_closing_lets_a_job_finish_though_another_worker_was_killed_while_idle(tmp_path):
    pool = ProcessPool(2, reuses_processes=True)
    busy = pool.submit(wait_for_stop, tmp_path / "started")
    wait_until((tmp_path / "started").exists, "the job to start")
    os.kill(pool.submit(identify).result(60), signal.SIGKILL)
    pool.close()
    assert busy.result(30) == "saved"
