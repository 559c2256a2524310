"""Installs the peers, and starts and ends their programs."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from rl_core.system.machine import allotted_cpus

_HERE = Path(__file__).parent
# The shallow network, in one pass. Its V-trace option crashes in 2.1.1, so it runs its own loss, which takes
# the same passes.
_SAMPLE_FACTORY = """
    -m sf_examples.envpool.atari.train_envpool_atari --env=atari_pong --device=cpu --async_rl=True
    --batched_sampling=True --serial_mode=False --num_envs_per_worker=1 --worker_num_splits=1
    --set_workers_cpu_affinity=False --encoder_conv_architecture=convnet_impala --encoder_conv_mlp_layers 256
    --rollout=20 --num_batches_per_epoch=1 --num_epochs=1
"""


def install(folder: Path, requirements: str = "requirements.txt", *options: str) -> Path:
    """Installs peers into a virtual environment if needed, with pip's `options`, and returns its Python."""
    python, marker = folder / "bin" / "python", folder / f".installed-{requirements}"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    if not marker.exists():
        pip = [python, "-m", "pip", "install", "-q", *options]
        subprocess.run([*pip, "-r", _HERE / requirements], check=True)
        marker.touch()
    return python


def install_for(work: str, folder: Path | None) -> Path:
    """Installs the peer of a piece of work, and returns its Python."""
    if work == "lunar_lander":
        return install((folder or Path(".venv-sb3")).absolute(), "sb3_requirements.txt")
    if work == "rnd":
        folder = (folder or Path(".venv-cleanrl")).absolute()
        install(folder, "cleanrl_script.txt", "--no-deps", "--ignore-requires-python")
        return install(folder, "cleanrl_requirements.txt")
    return install((folder or Path(".venv-peers")).absolute())


def sample_factory(python: Path, folder: str, environments: int, flags: list[str]) -> list[object]:
    """Returns the command that trains Sample Factory on Pong."""
    cpus = allotted_cpus()
    layout = [f"--num_workers={cpus}", f"--env_agents={max(8, environments // cpus)}"]
    return [python, *_SAMPLE_FACTORY.split(), *layout, f"--train_dir={folder}", *flags]


def pfrl(python: Path) -> list[object]:
    """Returns the command that trains PFRL's ACER on Pong."""
    return [python, _HERE / "pfrl_acer.py"]


def cleanrl(python: Path, environments: int) -> list[object]:
    """Returns the command that trains CleanRL's PPO+RND on Montezuma's Revenge, after a short warm-up."""
    flags = [f"--num-envs={environments}", "--num-iterations-obs-norm-init=1"]
    return [python, "-m", "cleanrl.ppo_rnd_envpool", *flags]


def sb3(python: Path, seed: int) -> list[object]:
    """Returns the command that trains Stable-Baselines3's tuned PPO on LunarLander."""
    return [python, _HERE / "sb3_lunar_lander.py", seed]


def peer_frames(line: str) -> int | None:
    """Returns the frame count in a line of a peer's output, if it has one."""
    return (match := re.search(r"Total num frames: (\d+)", line)) and int(match[1])


@contextlib.contextmanager
def output_of(
    command: list[object], most_seconds: float, folder: Path | None = None
) -> Iterator[Iterator[str]]:
    """Runs `command`, in `folder` if one is given, and yields its lines of output.

    It is killed, with its children, when the block ends or the time is up.
    """
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=folder,
        start_new_session=True,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
    ) as process:

        def end() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        # Sample Factory waits for ever if one of its workers fails.
        timer = threading.Timer(most_seconds, end)
        timer.start()
        try:
            yield process.stdout
        finally:
            timer.cancel()
            end()


def expecting_more(lines: Iterable[str]) -> Iterator[str]:
    """Yields the lines to a reader that stops by itself. If they run out, it exits with the last few."""
    output = []
    for line in lines:
        output.append(line)
        yield line
    raise SystemExit(f"It ended early:\n{''.join(output[-30:])}")
