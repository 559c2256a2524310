"""The only way into the code that needs Ray, which is an extra."""

import os
from typing import TYPE_CHECKING

from rl_core.errors import InputError
from rl_core.system.console import Console
from rl_core.system.imports import install_command, is_installed

if TYPE_CHECKING:
    from rl_core.cluster.ray_cluster import RayCluster


def require_ray() -> None:
    if not is_installed("ray"):
        raise InputError(f"--cluster=ray needs the ray extra. Run: {install_command('ray')}")


def connect_to_ray(address: str | None, console: Console) -> "RayCluster":
    require_ray()
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

    from rl_core.cluster.ray_cluster import RayCluster

    return RayCluster(address, console)
