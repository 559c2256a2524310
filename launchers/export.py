"""Writes a checkpoint's policy as a SavedModel, in export/ in the run folder.

python -m launchers.export --run_dir=runs/pong --checkpoint=best
"""

import threading
from collections.abc import Sequence

from launchers.command import run_command
from launchers.command_line import parse_settings
from launchers.stored_run import StoredRun


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    request = parse_settings(arguments, StoredRun(), __doc__)
    saved = request.load()

    from rl_core.evaluation.export import export_policy

    path = request.folder / "export"
    export_policy(saved.network, path)
    print(f"Exported {saved.checkpoint.name} ({saved.progress.frames:,} frames) to {path}")


if __name__ == "__main__":
    run_command(main)
