"""Alternates a peer with this project on the same work, and prints medians and ranges.

    python -m benchmarks.peers impala     # against Sample Factory with EnvPool
    python -m benchmarks.peers acer       # against PFRL

The first run installs the peers from PyPI into an environment of their own. Keep the machine idle.
"""

import argparse
import contextlib
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from rl_core.machine import allotted_cpus, describe_hardware
from rl_core.run.log_reading import last_line

_HERE = Path(__file__).parent
_START_SECONDS, _WARM_SECONDS = 150, 5
# Table G.1's batch, through the shallow network, in one pass. Its V-trace option crashes in 2.1.1, so it runs
# its own loss, which takes the same passes.
_SAMPLE_FACTORY = """
    -m sf_examples.envpool.atari.train_envpool_atari --env=atari_pong --device=cpu --async_rl=True
    --batched_sampling=True --serial_mode=False --num_envs_per_worker=1 --worker_num_splits=1
    --set_workers_cpu_affinity=False --encoder_conv_architecture=convnet_impala --encoder_conv_mlp_layers 256
    --rollout=20 --batch_size=640 --num_batches_per_epoch=1 --num_epochs=1 --train_for_env_steps=1000000000
"""
# Replay starts early on both sides, so that it is running while they are timed.
_OURS = {"impala": ["--network=shallow"], "acer": ["--replay_start=1000"]}


def install(folder: Path) -> Path:
    python, marker = folder / "bin" / "python", folder / ".installed"
    if not marker.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", _HERE / "requirements.txt"], check=True)
        marker.touch()
    return python


@contextlib.contextmanager
def running(command: list[object], seconds: float):
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
    ) as process:

        def end() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        # Sample Factory waits for ever if one of its workers fails.
        timer = threading.Timer(seconds + _START_SECONDS, end)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            end()


def speed(command: list[object], frames_in, seconds: float) -> float:
    """Frames per second between two of its reports, once it has been training for a while."""
    reports, output = [], []
    with running(command, seconds) as process:
        for line in process.stdout:
            output.append(line)
            if frames := frames_in(line):
                reports.append((time.monotonic(), frames))
                warm = [report for report in reports if report[0] >= reports[0][0] + _WARM_SECONDS]
                if warm and warm[-1][0] - warm[0][0] >= seconds:
                    return (warm[-1][1] - warm[0][1]) / (warm[-1][0] - warm[0][0])
    raise SystemExit(f"It ended early:\n{''.join(output[-30:])}")


def peer_speed(algorithm: str, python: Path, seconds: float, extra: list[str]) -> float:
    cpus = allotted_cpus()
    with tempfile.TemporaryDirectory() as folder:
        command = [python, _HERE / "pfrl_acer.py"]
        if algorithm == "impala":
            layout = [f"--num_workers={cpus}", f"--env_agents={max(8, 32 // cpus)}", f"--train_dir={folder}"]
            command = [python, *_SAMPLE_FACTORY.split(), *layout, *extra]
        return speed(
            command, lambda line: (m := re.search(r"Total num frames: (\d+)", line)) and int(m[1]), seconds
        )


def own_speed(algorithm: str, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--flagfile=atari.flags", *_OURS[algorithm], "--log_seconds=1", f"--run_dir={folder}"]
        return speed(
            [sys.executable, "-m", f"launchers.{algorithm}", *flags],
            lambda line: "frames/s" in line and last_line(Path(folder, "metrics.jsonl"))["frames"],
            seconds,
        )


def summary(values: list[float], digits: int = 0) -> str:
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to Sample Factory.")
    parser.add_argument("algorithm", choices=_OURS)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--environment", type=Path, default=Path(".venv-peers"))
    arguments, extra = parser.parse_known_args()
    python, pairs = install(arguments.environment.absolute()), []
    print(f"{allotted_cpus()} cores of {describe_hardware()['cpu']}")
    for _ in range(arguments.pairs):
        theirs = peer_speed(arguments.algorithm, python, arguments.seconds, extra)
        pairs.append((theirs, own_speed(arguments.algorithm, arguments.seconds)))
        print(f"peer {theirs:,.0f}, ours {pairs[-1][1]:,.0f} frames/s", flush=True)
    theirs, ours = map(list, zip(*pairs, strict=True))
    print(f"Peer {summary(theirs)}, ours {summary(ours)}, ratio {summary([b / a for a, b in pairs], 2)}")


if __name__ == "__main__":
    main()
