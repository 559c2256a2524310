"""Tells the user how to install an optional part."""

import importlib.metadata
import shlex
import sys

DISTRIBUTION = "impala-acer-rnd"


def install_command(extra: str) -> str:
    """It names the extra's packages, so it works whether this one came from a clone, a wheel or a git URL."""
    try:
        requirements = importlib.metadata.requires(DISTRIBUTION) or []
    except importlib.metadata.PackageNotFoundError:
        requirements = []
    packages = [line.partition(";")[0].strip() for line in requirements if f'extra == "{extra}"' in line]
    return shlex.join([sys.executable, "-m", "pip", "install", *(packages or [f".[{extra}]"])])
