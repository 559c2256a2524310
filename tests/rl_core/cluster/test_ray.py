"""A Ray cluster of four hosts. Ray probes outside addresses, so it runs only where there is no route out."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.harness import task
from tests.hosts import network
from tests.processes import command, latest, starter, wait_until
from tests.stacks import needs_old_stack

pytest.importorskip("ray")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ray")]

RAY = [str(Path(sys.executable).with_name("ray")), "start", "--block", "--disable-usage-stats"]
ON_RAY = ["--cluster=ray", "--address=10.99.0.1:6379"]
QUICK_TO_MISS_A_NODE = {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "500"}


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    # Ray keeps sockets in its folder, and their paths must be short.
    with (
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as scratch,
        pytest.MonkeyPatch.context() as patch,
        network(4) as hosts,
        starter(tmp_path_factory.mktemp("ray")) as start,
    ):
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        patch.setenv("PYTHONUNBUFFERED", "1")
        head = ["--head", "--port=6379", "--include-dashboard=false", f"--temp-dir={scratch}"]
        for host in hosts:
            own = [f"--node-ip-address={host.address}", "--num-cpus=1", "--object-store-memory=100000000"]
            own += head if host is hosts[0] else ["--address=10.99.0.1:6379"]
            start(host([*RAY, *own]), env=os.environ | QUICK_TO_MISS_A_NODE).wait_to_say("runtime started")
        yield hosts


def tasks_on(host):
    """Ray names each worker's process after its task."""
    processes = [p for p in psutil.process_iter(["cmdline"]) if p.pid in host.processes()]
    titles = {p: " ".join(p.info["cmdline"] or []).strip() for p in processes}
    return {p: title for p, title in titles.items() if title.startswith(("ray::actor-", "ray::run_job"))}


def finish(host, name, *arguments):
    return subprocess.run(host(command(name, *arguments)), capture_output=True, text=True, timeout=400)


def test_a_population_takes_its_turns_on_the_cluster(hosts, tmp_path):
    small = ["--population=2", "--total_frames=4000", "--turn_frames=2000", "--burn_in_frames=0"]
    result = finish(hosts[0], "pbt", "--flagfile=cartpole.flags", *small, *ON_RAY, f"--run_dir={tmp_path}")
    assert result.returncode == 0 and "2 members, 2 at a time" in result.stdout, result.stderr
    assert len(json.loads((tmp_path / "population.json").read_text())["rounds"]) == 2


def test_a_sweep_runs_on_the_cluster_and_lists_what_failed(hosts, tmp_path):
    grid = ["--base=cartpole.flags", "--total_frames=4000", f"--vary=env=CartPole-v1,{task('Faulty-raise')}"]
    result = finish(hosts[0], "sweep", *grid, *ON_RAY, f"--sweep_dir={tmp_path}")
    assert result.returncode == 1 and "1 of 2 runs failed" in result.stderr and "gearbox" in result.stderr
    assert (tmp_path / "env=CartPole-v1" / "seed-1" / "export").exists()


@needs_old_stack
def test_a_run_loses_a_node_and_finishes(hosts, tmp_path, start):
    folder = tmp_path / "run"
    flags = ["--flagfile=cartpole.flags", "--num_actors=3", "--envs_per_actor=11", "--log_seconds=0.2"]
    # Synchronous, so that it can finish only if Ray brings the lost actor back.
    flags += ["--synchronous", *ON_RAY, f"--run_dir={folder}"]
    closed = finish(hosts[0], "impala", *flags)
    assert closed.returncode == 2 and "pass --listen=all" in closed.stderr and not folder.exists()

    launcher = start(hosts[0](command("impala", *flags, "--listen=all", "--total_frames=100k")))
    launcher.wait_until(lambda: latest(folder, "actors") == 3)
    victim = next(
        host
        for host in hosts[1:]
        if (titles := tasks_on(host).values()) and all("actor-" in title for title in titles)
    )
    lost = [title.partition("actor-")[2] for title in tasks_on(victim).values()]
    victim.crash()
    for number in lost:
        launcher.wait_to_say(f"Actor {number} is back")
    assert launcher.wait(400) == 0 and "Done after" in launcher.output, launcher.output
    assert (
        latest(folder, "frames") >= 100_000 and latest(folder, "recent_return") > 60
    )  # Random play gets 22.
    wait_until(lambda: not any(map(tasks_on, hosts)), "Ray to clean up", 30)


@needs_old_stack
def test_a_head_that_is_not_there_is_named(tmp_path):
    flags = ["--flagfile=cartpole.flags", "--cluster=ray", "--address=127.0.0.1:1", f"--run_dir={tmp_path}"]
    with network(1) as (host,):
        result = finish(host, "impala", *flags)
    assert result.returncode == 2 and "No Ray head answers" in result.stderr
