"""Writes a checkpoint's policy as a SavedModel. Training may go on meanwhile.

python -m launchers.export --run_dir=runs/pong --checkpoint=best
python -m launchers.export --run_dir=runs/pong --format=tf_agents
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from launchers.command import run_command
from launchers.command_line import parse_settings
from launchers.stored_run import StoredRun
from rl_core.errors import InputError
from rl_core.settings.fields import option
from rl_core.storage.folder import EXPORT, EXPORT_FILES
from rl_core.storage.sources import find_policy
from rl_core.system.files import local_path, require_writable

_FOLDERS = {"saved_model": EXPORT, "tf_agents": "export_tf_agents"}
_EXPORT = {"assets", *(Path(pattern).parts[0] for pattern in EXPORT_FILES)}
_EVALUATION = {"evaluation.json", "evaluation.mp4"}


@dataclass(frozen=True, kw_only=True)
class ExportSettings(StoredRun):
    """Holds the flags of `launchers.export`."""

    format: str = option(
        "saved_model",
        "saved_model needs TensorFlow alone. tf_agents is PolicySaver's.",
        choices=tuple(_FOLDERS),
    )
    greedy: bool = option(False, "tf_agents: the policy takes the most likely action in place of a sample.")
    export_dir: str | None = option(
        None, "The folder to write. Default: export/ or export_tf_agents/ in the run's folder."
    )


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    request = parse_settings(arguments, ExportSettings(), __doc__)
    if request.greedy and request.format != "tf_agents":
        raise InputError("--greedy is for --format=tf_agents. The plain export always has greedy_action.")
    path = request.folder / _FOLDERS[request.format]
    if request.export_dir:
        path = local_path(request.export_dir, "export_dir")
    _require_no_other_files(path)
    if (source := find_policy(request.folder)).record is None:
        raise InputError(f"{request.folder} is an export already. Pass the run's folder as --run_dir.")
    policy = request.load(source)
    assert policy.network is not None
    require_writable(path.parent, "export_dir")
    if request.format == "tf_agents":
        from rl_core.adapters.export import export_for_tf_agents

        export_for_tf_agents(policy.network, policy.description, path, request.greedy)
    else:
        from rl_core.evaluation.export import export_policy

        export_policy(policy.network, policy.description, path)
    for name in _EVALUATION:  # They were of the policy that has been replaced.
        if not (path / name).is_symlink():
            (path / name).unlink(missing_ok=True)
    print(f"Exported {policy.source.name} ({policy.description['frames']:,} frames) to {path}")


def _require_no_other_files(path: Path) -> None:
    if path.is_file():
        raise InputError(f"{path} is a file. Pass a new or empty folder as --export_dir.")
    names = {entry.name for entry in path.glob("*")}
    if others := sorted(names - _EXPORT - _EVALUATION if "preprocessing.json" in names else names):
        raise InputError(
            f"{path} holds other files, such as {others[0]}, which are no part of an export. Move "
            "them, or pass a new or empty folder as --export_dir."
        )


if __name__ == "__main__":
    run_command(main)
