"""Which part of a run this process is, and where the others are."""

import re
from dataclasses import dataclass
from typing import ClassVar

from rl_core.errors import InputError
from rl_core.settings.fields import Checked, option

LEARNER_PORT = 8642

_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?")


@dataclass(frozen=True, kw_only=True)
class PlacementSettings(Checked):
    """Sets this process's role in a run, and where the other processes are."""

    configures_loop: ClassVar[bool] = True

    role: str = option(
        "local",
        "local is the whole run. A learner hosts Reverb, and actors reach it from any machine.",
        choices=("local", "learner", "actor"),
        follows_machine=True,
        sent_to_actors=False,
        set_by_sweep=True,
        per_command=True,
    )
    address: str | None = option(
        None,
        "The learner's host:port, or with --cluster=ray the head's. Default: this machine, where Ray "
        "is started if it is not running.",
        groups_runs=False,
        sent_to_actors=False,
        set_by_sweep=True,
        per_command=True,
    )
    task: int = option(
        0,
        "This actor's number. Each needs its own.",
        at_least=0,
        below=2**16,
        groups_runs=False,
        sent_to_actors=False,
        set_by_sweep=True,
        per_command=True,
    )
    cluster: str = option(
        "none",
        "ray places the work on a Ray cluster.",
        choices=("none", "ray"),
        follows_machine=True,
        sent_to_actors=False,
        set_by_sweep=True,
        per_command=True,
    )
    weights_bandwidth: int = option(
        500_000_000,
        "Bytes a second that a learner may spend on sending weights. Less means more policy lag.",
        at_least=1,
        set_by_sweep=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cluster == "ray" and self.role != "local":
            raise InputError("With --cluster=ray, Ray starts the learner and the actors. Leave out --role.")
        if self.task and self.role == "local":
            raise InputError(f"--task={self.task} numbers an actor. Add --role=actor, or leave it out.")
        split_address(self.address)

    @property
    def has_remote_actors(self) -> bool:
        return self.role == "learner" or self.cluster == "ray"


def split_address(address: str | None) -> tuple[str, int | None]:
    """Returns the host and the port, if any, of `--address`. The default host is this machine."""
    match = _HOST_AND_PORT.fullmatch(address or "127.0.0.1")
    if not match or not 0 < int(match[2] or 1) < 2**16:
        raise InputError(f"--address={address} must be host:port, such as 10.0.0.5:{LEARNER_PORT}.")
    return match[1], int(match[2]) if match[2] else None
