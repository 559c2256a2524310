"""Tells an earlier export's files from the user's, in a folder that `launchers.export` is to write."""

import contextlib
import json
import re
from pathlib import Path

from rl_core.environments.multi_task import task_names
from rl_core.errors import InputError
from rl_core.evaluation.description import FILE_NAME, Description
from rl_core.evaluation.formats import CONVERTED, converted_format
from rl_core.storage.folder import EXPORT_FILES

_SAVED_MODEL = {"assets", *(Path(pattern).parts[0] for pattern in EXPORT_FILES)}
_RESULTS, _VIDEO = "evaluation.json", "evaluation.mp4"


def require_no_other_files(path: Path, format_name: str) -> None:
    """Refuses a path that holds anything but an export, and its evaluation, which this format can replace."""
    if path.is_file():
        raise InputError(f"{path} is a file. Pass a new or empty folder as --export_dir.")
    others = {entry.name for entry in path.glob("*")}
    if FILE_NAME in others:
        held = converted_format(_read_json(path / FILE_NAME))
        if held != (format_name if format_name in CONVERTED else None):
            kind = f"an export in the {held} format" if held else "a SavedModel"
            raise InputError(
                f"{path} holds {kind}, which --format={format_name} does not replace. Pass a new or empty "
                "folder as --export_dir."
            )
        others -= {FILE_NAME, CONVERTED[held].file_name} if held else _SAVED_MODEL | evaluation_files(path)
    if others:
        raise InputError(
            f"{path} holds other files, such as {min(others)}, which are no part of an export. Move "
            "them, or pass a new or empty folder as --export_dir."
        )


def evaluation_files(path: Path) -> set[str]:
    """Returns the names of the files that `launchers.evaluate` may have written for the export at `path`.

    A pattern for the videos would also match a user's own, such as evaluation-best.mp4.
    """
    tasks: list[str] = []
    with contextlib.suppress(LookupError, TypeError, AttributeError, InputError):
        own = task_names(_read_json(path / FILE_NAME)["protocol"]["env"])
        tasks += own if len(own) > 1 else []
    with contextlib.suppress(LookupError, TypeError):  # With --env, an evaluation plays other tasks.
        tasks += _read_json(path / _RESULTS)["tasks"]
    return {_RESULTS, _VIDEO, *(task_video(Path(_VIDEO), task).name for task in tasks)}


def task_video(video: Path, task: str) -> Path:
    """Returns where the video of one of several tasks goes."""
    return video.with_stem(re.sub(r"\W+", "-", f"{video.stem} {task}"))


def _read_json(path: Path) -> Description:
    """Returns the object in a file, or an empty one: a damaged export can still be replaced."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError, TypeError):
        return {}
