"""Writes a checkpoint's policy as a SavedModel, or for TensorFlow Lite or ONNX. Training may go on meanwhile.

python -m launchers.export --run_dir=runs/pong --checkpoint=best
python -m launchers.export --run_dir=runs/pong --format=onnx
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from launchers.command import run_command
from launchers.command_line import parse_settings
from launchers.stored_run import StoredRun
from rl_core.errors import InputError
from rl_core.evaluation.formats import CONVERTED, LARGEST_TOLERANCE, TOLERANCE, require_converter
from rl_core.settings.fields import option
from rl_core.storage.folder import EXPORT
from rl_core.storage.sources import find_policy
from rl_core.system.files import local_path, require_writable
from rl_core.system.imports import require_tf_agents

_FOLDERS = {"saved_model": EXPORT} | {name: f"export_{name}" for name in (*CONVERTED, "tf_agents")}


@dataclass(frozen=True, kw_only=True)
class ExportSettings(StoredRun):
    """Holds the flags of `launchers.export`."""

    format: str = option(
        "saved_model",
        "saved_model needs TensorFlow alone. tflite and onnx need the extras of those names. tf_agents is "
        "PolicySaver's.",
        choices=tuple(_FOLDERS),
    )
    greedy: bool = option(False, "tf_agents: the policy takes the most likely action in place of a sample.")
    tolerance: float = option(
        TOLERANCE,
        "tflite and onnx: the most that an action's probability may differ from the SavedModel's.",
        at_least=0,
        at_most=LARGEST_TOLERANCE,
    )
    export_dir: str | None = option(
        None, "The folder to write. Default: export/ in the run's folder, or export_FORMAT/ for the others."
    )


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    request = parse_settings(arguments, ExportSettings(), __doc__)
    if request.greedy and request.format != "tf_agents":
        raise InputError("--greedy is for --format=tf_agents. The other formats always have greedy_action.")
    if request.format == "tf_agents":
        require_tf_agents("--format=tf_agents", otherwise="leave that flag out for a plain SavedModel")
    elif request.format in CONVERTED:
        require_converter(request.format)
    path = request.folder / _FOLDERS[request.format]
    if request.export_dir:
        path = local_path(request.export_dir, "export_dir")

    from rl_core.evaluation.destination import evaluation_files, require_no_other_files

    require_no_other_files(path, request.format)
    if (source := find_policy(request.folder)).record is None:
        raise InputError(f"{request.folder} is an export already. Pass the run's folder as --run_dir.")
    policy = request.load(source)
    assert policy.network is not None
    require_writable(path.parent, "export_dir")
    evaluation, check = evaluation_files(path), ""
    if request.format in CONVERTED:
        from rl_core.evaluation.conversion import export_converted

        difference = export_converted(
            policy.network, policy.description, path, request.format, request.tolerance
        )
        runtime = CONVERTED[request.format].runtime
        check = f"\nOn sample inputs in {runtime}, its policy is within {difference:.1e} of the SavedModel's."
    elif request.format == "tf_agents":
        from rl_core.adapters.export import export_for_tf_agents

        export_for_tf_agents(policy.network, policy.description, path, request.greedy)
    else:
        from rl_core.evaluation.export import export_policy

        export_policy(policy.network, policy.description, path)
    for name in evaluation:  # They were of the policy that has been replaced.
        if not (path / name).is_symlink():
            (path / name).unlink(missing_ok=True)
    print(f"Exported {policy.source.name} ({policy.description['frames']:,} frames) to {path}{check}")


if __name__ == "__main__":
    run_command(main)
