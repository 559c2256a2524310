"""The commands as users run them."""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from scripts.flag_reference import reference
from tests.harness import read_lines, task
from tests.processes import command, run
from tests.stacks import HAS_REVERB

CARTPOLE = ["--flagfile=cartpole.flags", "--log_seconds=0.2"]


def wait_for_more_metrics(folder, process):
    path = folder / "metrics.jsonl"
    size = path.stat().st_size if path.exists() else 0
    while not path.exists() or path.stat().st_size <= size:
        assert process.poll() is None
        time.sleep(0.1)


def test_train_evaluate_and_export(tmp_path):
    folder = tmp_path / "run"
    training = run("impala", *CARTPOLE, f"--run_dir={folder}", "--synchronous", "--total_frames=40k")
    assert (training.returncode, training.stderr) == (0, "")
    assert re.search(r"40.0k frames, [\d,]+ frames/s, return [\d.]+, \d\d:\d\d left\n", training.stdout)

    evaluation = run("evaluate", f"--run_dir={folder}", "--episodes=5", "--greedy", "--video")
    assert (evaluation.returncode, evaluation.stderr) == (0, "")
    result = json.loads((folder / "evaluation.json").read_text())
    assert len(result["returns"]) == 5 and result["mean_return"] == pytest.approx(sum(result["returns"]) / 5)
    assert result["mean_return"] > 100  # A random policy scores about 22.
    assert f"{result['mean_return']:.2f}" in evaluation.stdout and (folder / "evaluation.mp4").stat().st_size

    shipped = tmp_path / "shipped"
    export = run("export", f"--run_dir={folder}", f"--export_dir={shipped}")
    assert (export.returncode, export.stderr) == (0, "")
    export = run("export", f"--run_dir={folder}", "--checkpoint=best", "--format=tf_agents")
    if HAS_REVERB:
        assert (export.returncode, export.stderr) == (0, "") and "-best" in export.stdout
        assert (folder / "export_tf_agents" / "policy_specs.pbtxt").exists()
    else:
        assert export.returncode == 2 and "--format=tf_agents needs TF-Agents" in export.stderr

    shutil.rmtree(folder)
    alone = run("evaluate", f"--export_dir={shipped}", "--episodes=5", "--greedy")
    assert (alone.returncode, alone.stderr) == (0, "") and "95% confidence interval" in alone.stdout
    assert json.loads((shipped / "evaluation.json").read_text())["returns"] == result["returns"]


def test_an_export_never_replaces_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = run("export", "--run_dir=elsewhere", f"--export_dir={tmp_path}")
    assert result.returncode == 2 and "such as notes.txt" in result.stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_training_never_imports_tf_agents(tmp_path):
    program = f"""
import runpy, sys
sys.modules["tf_agents"] = None
for name in ("impala", "acer", "rnd"):
    sys.argv[1:] = ["--flagfile=cartpole.flags", "--total_frames=1", "--run_dir={tmp_path}/" + name]
    try:
        runpy.run_module("launchers." + name, run_name="__main__")
    except SystemExit as end:
        assert end.code == 0
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout.count("Done after") == 3, result.stderr


@pytest.mark.slow
def test_signals_save_and_the_same_command_resumes(tmp_path):
    arguments = [
        "--flagfile=pong.flags",
        "--normalise_observations=off",
        "--log_seconds=0.2",
        f"--run_dir={tmp_path}",
    ]
    frames = 0
    for number in (signal.SIGINT, signal.SIGTERM):
        with subprocess.Popen(
            command("impala", *arguments),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                wait_for_more_metrics(tmp_path, process)
                process.send_signal(number)
                output = process.communicate(timeout=15)[0]
            finally:
                process.kill()
        assert process.returncode == 128 + number
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
        assert (f"Resuming from {frames:,} frames." in output) == bool(frames)
        last = read_lines(tmp_path / "metrics.jsonl")[-1]
        assert last["frames"] > frames and f"Saved at {last['frames']:,} frames" in output
        assert list(tmp_path.glob(f"checkpoints/update-{last['updates']:09d}*"))
        assert "reverb" not in output.lower()
        frames = last["frames"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_emulator_processes_end_with_the_trainer(tmp_path, number):
    small = ["--warm_up_steps=5", "--batch_size=4", "--unroll_length=4", "--log_seconds=0", "--sampler=per"]
    arguments = command("rnd", "--flagfile=atari.flags", *small, f"--run_dir={tmp_path / 'run'}")
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for_more_metrics(tmp_path / "run", process)
            workers = psutil.Process(process.pid).children()
            process.send_signal(number)
            assert process.wait(15) == (130 if number == signal.SIGINT else -number)
        finally:
            process.kill()
    # Where nothing adopts orphans, as in some containers, an ended one stays a zombie.
    lingering = psutil.wait_procs(workers, timeout=5)[1]
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in lingering)


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_a_run_gets_a_folder_under_runs(tmp_path):
    screen, terminal = pty.openpty()
    arguments = command("impala", *CARTPOLE, "--total_frames=2000")
    environment = os.environ | {"PYTHONPATH": os.getcwd()}  # noqa: PTH109
    shown = b""
    with subprocess.Popen(
        arguments, stdout=terminal, stderr=terminal, cwd=tmp_path, env=environment
    ) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # How Linux ends a terminal's output.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert re.search(r"\r100%\|.+\| .* frames/s, return .* left", shown.decode())
    assert len(list(tmp_path.glob("runs/impala-CartPole-v1-*/run.json"))) == 1


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("impala", ["--env=CartPole-v1", "--env_kwargs.length=2"], "length"),
        ("impala", ["--discount=2"], "at most 1"),
        ("evaluate", [], "has no run.json"),
        ("benchmark", ["--algorithm=dqn"], "must be one of"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(tmp_path, name, arguments, message):
    result = run(name, *arguments, f"--run_dir={tmp_path / 'run'}")
    assert result.returncode == 2 and message in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_an_environment_that_hangs_fails_the_run(tmp_path):
    result = run(
        "impala",
        *CARTPOLE,
        f"--env={task('Faulty-hang')}",
        "--normalise_observations=off",
        "--stall_seconds=3",
        f"--run_dir={tmp_path}",
    )
    assert result.returncode == 1 and re.search(
        "No batch has arrived for 3 s|has hung for 3 s", result.stderr
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("impala", "loss:\n  --correction=vtrace"),
        ("acer", "replay:\n  --replay_ratio=4.0"),
        ("rnd", "--sampler=uniform"),
        ("pbt", "evolution:\n  --population=24"),
        ("evaluate", "--episodes=30"),
        ("export", "--format=saved_model"),
        ("benchmark", "--seconds=40"),
        ("sweep", "--seeds=1"),
        ("report", "--threshold=auto"),
    ],
)
def test_help_lists_our_flags_without_loading_the_slow_libraries(name, text):
    result = run(name, "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0 and text in result.stdout and "logtostderr" not in result.stdout
    assert "absl" in result.stderr and not re.search("tensorflow|gymnasium|scipy", result.stderr)


def test_the_flag_reference_is_up_to_date():
    assert Path("docs/flags.md").read_text(encoding="utf-8") == reference(), "Run: make docs"


@pytest.mark.slow
def test_the_benchmark_prints_the_speed_the_limit_and_the_buffers_cost():
    buffer = ["--sampler=per_v2", "--buffer_rollouts=3"]
    result = run("benchmark", "--algorithm=rnd", "--flagfile=cartpole.flags", *buffer, "--seconds=1")
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(r"Full buffer +adds [\d.]+% to an iteration .* takes [\d.]+ GB", result.stdout)
    assert re.search(r"emulator \d+%, acting \d+%, transport .*\n.*learning .*\nAdd to +the", result.stdout)
    speed, limit, share = (
        float(re.search(rf"{label} +([\d,]+)", result.stdout)[1].replace(",", ""))
        for label in ("Speed", "Limit", "Share")
    )
    assert share == pytest.approx(100 * speed / limit, abs=1)
