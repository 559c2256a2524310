"""population.json: what each member is to do next, and the record of every round."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

from rl_core.errors import InputError
from rl_core.system.files import write_atomically

FILE_NAME = "population.json"
PBT = "pbt"
"""The algorithm that a population's run.json names."""


@dataclass
class Member:
    """One member's state after the last round."""

    hyperparameters: dict[str, float]
    updates: int = 0
    episodes_judged: int = 0
    """Its episodes up to its last decision, which no longer count."""
    inherits: str | None = None
    """A checkpoint, relative to the population's folder, that its next turn starts from."""


@dataclass
class Round:
    """The record of one round. Each list has an entry for each member."""

    frames: int
    hyperparameters: list[dict[str, float]]
    """The hyperparameters that each member trained with."""
    fitness: list[float | None]
    copied: list[int | None]
    """The member that each one copied when the round was over."""


@dataclass
class Population:
    """The members and past rounds of population-based training."""

    members: list[Member]
    rounds: list[Round] = field(default_factory=list)

    @property
    def frames(self) -> int:
        """The frames that every member has trained on."""
        return self.rounds[-1].frames if self.rounds else 0

    def ancestry(self, member: int) -> list[int]:
        """Returns, for each round, the member that trained the weights that `member` had after the last."""
        line = [member]
        for earlier in reversed(self.rounds[:-1]):
            donor = earlier.copied[line[-1]]
            line.append(line[-1] if donor is None else donor)
        return line[::-1]

    def best(self) -> int | None:
        """Returns the fittest member. One that ended no episode lately has its ancestry's last fitness."""
        latest = {}
        for member in range(len(self.members) if self.rounds else 0):
            for record, ancestor in zip(self.rounds, self.ancestry(member), strict=True):
                if (score := record.fitness[ancestor]) is not None:
                    latest[member] = score
        return max(latest, key=latest.__getitem__) if latest else None

    def write(self, folder: Path) -> None:
        write_atomically(folder / FILE_NAME, json.dumps(dataclasses.asdict(self)) + "\n")


def read_population(folder: Path) -> Population:
    path = folder / FILE_NAME
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        return Population([Member(**m) for m in stored["members"]], [Round(**r) for r in stored["rounds"]])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Restore it from a copy.") from error


def member_folder(folder: Path, index: int) -> Path:
    return folder / "members" / f"{index:02d}"


def best_member_folder(folder: Path) -> Path:
    if (best := read_population(folder).best()) is None:
        raise InputError(
            f"{folder} has no best member: none has had a fitness at the end of a round. Train on, with more "
            "--total_frames and --turn_frames, or pass one of its members/ as --run_dir."
        )
    return member_folder(folder, best)
