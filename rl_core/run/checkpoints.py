"""Checkpoints: a folder each, which appears whole or not at all."""

import dataclasses
import errno
import json
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from rl_core.errors import DivergedError, InputError, RunError
from rl_core.run.files import UNFINISHED_SUFFIX, by_descriptor, whole_folder
from rl_core.run.progress import Progress

_NAME = re.compile(r"update-(\d+)(-best)?")
_NEWEST_KEPT = 2


class Checkpoints:
    """Keeps the best and the two newest, the second in case the first is damaged."""

    def __init__(self, run_folder: Path, warn: Callable[[str], None], **tracked: object) -> None:
        self._folder = run_folder / "checkpoints"
        self._warn = warn
        self._checkpoint = tf.train.Checkpoint(**tracked)

    def newest_first(self) -> list[Path]:
        numbered = [
            (int(m[1]), path) for path in self._folder.glob("update-*") if (m := _NAME.fullmatch(path.name))
        ]
        return [path for _, path in sorted(numbered, reverse=True)]

    def best(self) -> list[Path]:
        """The best checkpoint, if there is one yet."""
        return [path for path in self.newest_first() if path.name.endswith("-best")][:1]

    def save(self, progress: Progress, is_best: bool = False) -> None:
        path = self._folder / f"update-{progress.updates:09d}{'-best' if is_best else ''}"
        try:
            with whole_folder(path) as draft:
                self._checkpoint.write(str(draft / "variables"))
                _require_finite(draft, progress)
                (draft / "progress.json").write_text(json.dumps(dataclasses.asdict(progress)))
        except (OSError, tf.errors.OpError) as error:
            reason = getattr(error, "strerror", None) or str(error)
            if os.strerror(errno.ENOSPC) in reason:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from None
            raise RunError(
                f"{path} could not be written; the checkpoints before it are whole. {reason}"
            ) from None
        stale = {*self.newest_first()[_NEWEST_KEPT:], *self._folder.glob(f".*{UNFINISHED_SUFFIX}")}
        for old in stale - {*self.best()}:
            shutil.rmtree(old)

    def restore(self, candidates: list[Path]) -> tuple[Path, Progress]:
        """Loads the first of `candidates` that can be read."""
        for path in candidates:
            try:
                progress = Progress(**json.loads((path / "progress.json").read_text()))
                self._read_variables(path)
                return path, progress
            # TensorFlow reports a damaged file with anything from IndexError to DataLossError.
            except Exception as error:
                self._warn(f"Warning: {path} cannot be loaded: {type(error).__name__}: {str(error)[:300]}")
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

    def _read_variables(self, path: Path) -> None:
        with by_descriptor(path) as folder:
            self._checkpoint.read(f"{folder}/variables").expect_partial().assert_existing_objects_matched()


def _require_finite(draft: Path, progress: Progress) -> None:
    """A finite gradient can still overflow a weight. Reading the draft back also proves it whole."""
    with by_descriptor(draft) as folder:
        reader = tf.train.load_checkpoint(f"{folder}/variables")
        for name, dtype in reader.get_variable_to_dtype_map().items():
            if dtype.is_floating and not np.isfinite(reader.get_tensor(name)).all():
                raise DivergedError(
                    f"Training diverged by update {progress.updates}: {name.partition('/.')[0]} is not "
                    "finite, so it was not saved. Lower --learning_rate."
                )
