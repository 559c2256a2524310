"""Saves and restores checkpoints and a run's progress. Each checkpoint is a folder, written atomically."""

import dataclasses
import errno
import json
import os
import re
import shutil
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tensorflow as tf

from rl_core.errors import DivergedError, InputError, RunError
from rl_core.settings.training import TrainingSettings
from rl_core.stack import make_checkpoint
from rl_core.system.files import UNFINISHED_SUFFIX, atomic_folder, glob_safe_path, remove_owned_folder

CHECKPOINT_FILES = ("progress.json", "variables.index", "variables.data-*")

_NAME = re.compile(r"update-(\d+)(-best)?")
_NEWEST_KEPT = 2


@dataclass
class Progress:
    """Counts how far a run has come. It is saved with each checkpoint."""

    frames: int = 0
    updates: int = 0
    episodes: int = 0
    seconds: float = 0.0
    recent_returns: list[float] = field(default_factory=list)
    best_return: float | None = None
    """The highest of `MetricsTracker.score`, at the times it was logged."""
    best_evaluation: float | None = None
    """The highest mean return of an evaluation. Only one of the two is set: that of the best checkpoint."""
    evaluated_frames: int = 0
    reached_return: float | None = None
    """The score at which `--stop_at_return` ended the run."""
    task_frames: dict[str, int] = field(default_factory=dict)
    task_returns: dict[str, list[float]] = field(default_factory=dict)
    """The recent returns of each task, if there are several."""
    rooms: list[int] = field(default_factory=list)
    """Every room visited so far."""
    recent_room_counts: list[int] = field(default_factory=list)
    log_sizes: dict[str, int] = field(default_factory=dict)
    """Bytes in each log. Lines past these describe work that the checkpoint does not hold."""

    def has_finished(self, settings: TrainingSettings) -> bool:
        """Returns whether the budget is spent, or the goal reached."""
        goal, reached = settings.steering.stop_at_return, self.reached_return
        return self.frames >= settings.run.total_frames or (
            goal is not None and reached is not None and reached >= goal
        )

    @property
    def recent_return(self) -> float | None:
        return statistics.fmean(self.recent_returns) if self.recent_returns else None


class Checkpoints:
    """Saves and restores a run's checkpoints.

    It keeps the best and the two newest, the second in case the first is damaged. It also keeps one that is
    a link, or that the user has put a file in.
    """

    def __init__(self, run_folder: Path, warn: Callable[[str], None], **tracked: object) -> None:
        self._folder = run_folder / "checkpoints"
        self._warn = warn
        self._checkpoint = make_checkpoint(**tracked)

    def newest_first(self) -> list[Path]:
        numbered = [
            (int(m[1]), path) for path in self._folder.glob("update-*") if (m := _NAME.fullmatch(path.name))
        ]
        return [path for _, path in sorted(numbered, reverse=True)]

    def best(self) -> list[Path]:
        """Returns a list of the best checkpoint, empty if there is none yet."""
        return [path for path in self.newest_first() if path.name.endswith("-best")][:1]

    def save(
        self, progress: Progress, is_best: bool = False, once_verified: Callable[[], None] = lambda: None
    ) -> Path:
        """Writes a checkpoint atomically, deletes those that are no longer kept, and returns its path.

        `once_verified` is called when the checkpoint is known to be sound, just before it appears.
        """
        path = self._folder / f"update-{progress.updates:09d}{'-best' if is_best else ''}"
        try:
            with atomic_folder(path, CHECKPOINT_FILES) as draft:
                self._checkpoint.write(str(draft / "variables"))
                _require_finite(draft, progress)
                (draft / "progress.json").write_text(json.dumps(dataclasses.asdict(progress)))
                once_verified()
        except (OSError, tf.errors.OpError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            if os.strerror(errno.ENOSPC) in reason:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from None
            raise RunError(
                f"{path} could not be written; the checkpoints before it are intact. {reason}"
            ) from None
        for old in {*self.newest_first()[_NEWEST_KEPT:]} - {*self.best()}:
            remove_owned_folder(old, CHECKPOINT_FILES)
        for draft in self._folder.glob(f".update-*{UNFINISHED_SUFFIX}"):
            shutil.rmtree(draft)
        return path

    def restore(self, candidates: list[Path]) -> tuple[Path, Progress]:
        """Loads the first of `candidates` that can be read."""
        misfits = []
        for path in candidates:
            try:
                progress = Progress(**json.loads((path / "progress.json").read_text()))
                self.read_variables(path)
                return path, progress
            # TensorFlow reports a damaged file with anything from IndexError to DataLossError.
            except Exception as error:
                self._warn(f"Warning: {path} cannot be loaded: {type(error).__name__}: {str(error)[:300]}")
                misfits.append(isinstance(error, ValueError) and "incompatible" in str(error))
        if misfits and all(misfits):
            raise InputError(
                f"The weights in {self._folder} have other shapes than this network's. The spaces changed, "
                "or the torso's code did. Go back to what it trained with, or train in another --run_dir."
            )
        raise InputError(
            f"{self._folder} holds no checkpoint that can be loaded. Restore one from a copy, or train in "
            "another --run_dir."
        )

    def resume(self) -> Progress:
        """Loads the newest readable checkpoint, and sets aside, without deleting, any damaged newer one."""
        candidates = self.newest_first()
        loaded, progress = self.restore(candidates)
        for damaged in candidates[: candidates.index(loaded)]:
            copies = len(list(self._folder.glob("damaged-*")))
            damaged.rename(damaged.with_name(f"damaged-{copies}-{damaged.name}"))
        return progress

    def read_variables(self, path: Path) -> None:
        with glob_safe_path(path) as folder:
            self._checkpoint.read(f"{folder}/variables").expect_partial().assert_existing_objects_matched()


def _require_finite(draft: Path, progress: Progress) -> None:
    """Raises a DivergedError if a saved variable is not finite.

    A finite gradient can still overflow a weight. Reading the draft back also proves it intact.
    """
    with glob_safe_path(draft) as folder:
        reader = tf.train.load_checkpoint(f"{folder}/variables")
        for name, dtype in reader.get_variable_to_dtype_map().items():
            if dtype.is_floating and not np.isfinite(reader.get_tensor(name)).all():
                raise DivergedError(
                    f"Training diverged by update {progress.updates}: {name.partition('/.')[0]} is not "
                    "finite, so it was not saved. Lower --learning_rate."
                )
