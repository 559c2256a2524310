"""Signals, kills and hangs, as they reach whole commands."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.harness import read_lines, task, user_task
from tests.processes import command, latest, run, wait_until

pytestmark = pytest.mark.slow

CARTPOLE = ["--flagfile=cartpole.flags", "--log_seconds=0"]
ENDLESS = "--total_frames=1B"


def have_ended(processes):
    """Where nothing adopts orphans, as in some containers, an ended one stays a zombie."""
    return all(process.status() == psutil.STATUS_ZOMBIE for process in psutil.wait_procs(processes, 0)[1])


def heed_hang_ups():
    """The tests may be running under nohup."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def is_saving(folder):
    return any(folder.glob("checkpoints/.*"))


def test_a_kill_or_a_signal_during_a_save_loses_nothing_that_was_saved(tmp_path, start):
    flags = [*CARTPOLE, ENDLESS, "--mlp_sizes=1024,1024", "--checkpoint_seconds=0", f"--run_dir={tmp_path}"]
    for number in (signal.SIGKILL, signal.SIGHUP):
        before = latest(tmp_path, "updates")
        process = start(command("impala", *flags), preexec_fn=heed_hang_ups)
        process.wait_for_updates(tmp_path, 2)
        process.wait_until(lambda: is_saving(tmp_path))
        process.send_signal(number)
        assert process.wait(15) in (-signal.SIGKILL, 128 + signal.SIGHUP)
    assert before and "Resuming from" in process.output and "Warning" not in process.output
    lines = read_lines(tmp_path / "metrics.jsonl")
    assert [line["updates"] for line in lines] == list(range(1, len(lines) + 1)) and not is_saving(tmp_path)
    assert f"Saved at {lines[-1]['frames']:,} frames" in process.output


@pytest.mark.parametrize("moment", ["loading", "empty queue"])
def test_a_signal_before_the_first_batch_is_prompt(tmp_path, start, moment):
    process = start(
        command("acer", *CARTPOLE, f"--env={task('Sleepy')}", "--replay_ratio=0", f"--run_dir={tmp_path}")
    )
    if moment == "loading":
        process.wait_until(lambda: "tensorflow" in str(psutil.Process(process.pid).memory_maps()))
    else:
        process.wait_until((tmp_path / "metrics.jsonl").exists)
    process.terminate()
    assert process.wait(15) == 143 and "Traceback" not in process.output


def test_an_environment_that_hangs_at_start_up_holds_up_neither_a_signal_nor_the_error(tmp_path, start):
    flags = [*CARTPOLE, f"--env={task('Frozen')}", f"--run_dir={tmp_path / 'run'}"]
    signalled, timed = start(command("rnd", *flags)), start(command("rnd", *flags, "--stall_seconds=2"))
    signalled.wait_to_say("freezing")
    signalled.send_signal(signal.SIGINT)
    assert signalled.wait(15) == 130
    assert timed.wait(60) == 1 and "Frozen-v0 has hung" in timed.output and "tasks.py" in timed.output
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["pbt", "sweep", "benchmark"])
def test_workers_exit_when_their_launcher_is_killed(tmp_path, start, name):
    flags = {
        "pbt": [*CARTPOLE, "--workers=1", f"--run_dir={tmp_path}"],
        "sweep": ["--base=cartpole.flags", ENDLESS, f"--sweep_dir={tmp_path}"],
        "benchmark": [*CARTPOLE, "--seconds=2000"],
    }[name]
    process = start(command(name, *flags))

    def busy_children():
        children = psutil.Process(process.pid).children(recursive=True)
        if name == "benchmark":
            return children if any(sum(child.cpu_times()[:2]) > 1 for child in children) else None
        return children if any(tmp_path.glob("*/*/metrics.jsonl")) else None

    children = process.wait_until(busy_children)
    process.kill()
    wait_until(lambda: have_ended(children), "the workers to exit", 30)


def test_a_signal_to_an_environments_own_process_is_not_taken_for_ours(tmp_path):
    small = ["--envs_per_actor=1", "--batch_size=1", "--total_frames=100", f"--run_dir={tmp_path}"]
    result = run("impala", *CARTPOLE, "--env=tests.tasks:Forking", *small)
    assert result.returncode == 0 and "Done after" in result.stdout, result.stderr


def test_a_run_heeds_its_affinity_and_ignores_proxies(tmp_path):
    proxies = dict.fromkeys(["http_proxy", "https_proxy", "grpc_proxy", "HTTP_PROXY"], "http://127.0.0.1:1")
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()} | proxies
    flags = ["--flagfile=atari.flags", "--network=shallow", "--total_frames=1", f"--run_dir={tmp_path}"]
    one_core = {min(os.sched_getaffinity(0))}
    result = run("impala", *flags, env=environment, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert result.returncode == 0, result.stderr
    chosen = json.loads((tmp_path / "run.json").read_text())["settings"]
    assert [chosen[name] for name in ("num_actors", "shards", "op_threads")] == [1, 1, 1]


def test_evaluation_stops_on_a_signal_and_names_a_failing_environment(tmp_path, start):
    export = shutil.copytree("tests/data/format_1/rnd/export", tmp_path / "export")
    failing = run("evaluate", f"--export_dir={export}", "--env=tests.tasks:exiting_cartpole")
    assert failing.returncode == 1 and "failed with SystemExit" in failing.stderr
    process = start(
        command("evaluate", f"--export_dir={export}", "--env=tests.tasks:loud_cartpole", "--episodes=1M")
    )
    process.wait_to_say("stepping")
    process.terminate()
    assert process.wait(15) == 143 and not (export / "evaluation.json").exists()


@pytest.mark.parametrize("redirection", [">&- 2>&-", "2>&1 | head -n 1"])
def test_training_goes_on_without_anywhere_to_print(tmp_path, redirection):
    flags = [f"--env={user_task('Talkative')}", f"--run_dir={tmp_path}", "--total_frames=2000"]
    line = f"set -o pipefail; {shlex.join(command('impala', *flags))} {redirection}"
    assert subprocess.run(["bash", "-c", line], timeout=300).returncode == 0
    assert read_lines(tmp_path / "metrics.jsonl")[-1]["frames"] >= 2000 and (tmp_path / "export").exists()


def test_a_pause_does_not_count_as_running_time(start):
    program = (
        "import signal, time; from rl_core.system.timing import running_time as now; first = now(); "
        "time.sleep(1.5); signal.raise_signal(signal.SIGSTOP); print(now() - first)"
    )
    started, process = time.monotonic(), start([sys.executable, "-c", program])
    process.wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
    time.sleep(3)
    process.send_signal(signal.SIGCONT)
    assert process.wait() == 0 and 0.5 < float(process.output) < time.monotonic() - started - 2.5


def test_python_is_not_shut_down_under_an_actor_that_is_still_in_a_step():
    program = """
import atexit, os, threading, time
from launchers.command import run_command
from rl_core.errors import InputError

class Shutdown:
    def __del__(self, write=os.write):
        write(1, b"shut down")

def main(arguments, stop):
    atexit.register(print, "handled")
    threading.Thread(target=time.sleep, args=[60], name=arguments[0], daemon=True).start()
    raise InputError("bad")

witness = Shutdown()
run_command(main)
"""
    for name, output in [("actor-0", "handled\n"), ("clock", "handled\nshut down")]:
        result = subprocess.run([sys.executable, "-c", program, name], capture_output=True, text=True)
        assert (result.returncode, result.stdout) == (2, output)
