"""Tells the user how to install an optional part."""

import importlib.metadata
import os
import shlex
import sys
from pathlib import Path

DISTRIBUTION = "impala-acer-rnd"

_NVIDIA_DEVICES = Path("/dev")


def install_command(extra: str) -> str:
    """It names the extra's packages, so it works whether this one came from a clone, a wheel or a git URL."""
    try:
        requirements = importlib.metadata.requires(DISTRIBUTION) or []
    except importlib.metadata.PackageNotFoundError:
        requirements = []
    packages = [line.partition(";")[0].strip() for line in requirements if f'extra == "{extra}"' in line]
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [f".[{extra}]"])])


def unused_gpu_note(tensorflow_sees_gpu: bool) -> str | None:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if tensorflow_sees_gpu or is_hidden or not any(_NVIDIA_DEVICES.glob("nvidia[0-9]*")):
        return None
    return f"TensorFlow cannot use this machine's GPU without the gpu extra. Run: {install_command('gpu')}"
