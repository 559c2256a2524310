"""Plays whole episodes with a trained policy, prints a table and writes evaluation.json.

python -m launchers.evaluate --run_dir=runs/pong --episodes=30 --video
python -m launchers.evaluate --export_dir=pong-export
"""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from launchers.command import run_command
from launchers.command_line import parse_settings
from launchers.stored_run import StoredRun
from rl_core.errors import InputError
from rl_core.settings.fields import option
from rl_core.storage.sources import PolicySource, find_policy
from rl_core.system.files import local_path, require_writable, write_atomically


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(StoredRun):
    """Holds the flags of `launchers.evaluate`."""

    export_dir: str | None = option(None, "An export to evaluate, in place of --run_dir.")
    output_dir: str | None = option(None, "Where results go. Default: the run's folder, or the export's.")
    episodes: int = option(30, "Episodes to play, in each task if there are several.", at_least=1)
    greedy: bool = option(False, "Take the most likely action in place of a sample.")
    video: bool = option(False, "Record the first episode as evaluation.mp4.")
    seed: int = option(0, "Seeds environments and actions.", at_least=0)
    max_episode_frames: int | None = option(None, "Time limit. Default: training's.", at_least=1, below=2**31)
    sticky_actions: float | None = option(
        None,
        "Atari: chance that a frame repeats the action before. Default: training's.",
        at_least=0,
        at_most=1,
    )
    env_kwargs: str = option("{}", "Arguments for the environment that differ from training's.", form="json")


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    request = parse_settings(arguments, EvaluationSettings(), __doc__)
    if (request.run_dir is None) == (request.export_dir is None):
        raise InputError("Pass either --run_dir, the folder that training printed, or --export_dir.")
    folder = local_path(request.export_dir, "export_dir") if request.export_dir else request.folder
    policy = request.load(PolicySource(folder, None) if request.export_dir else find_policy(folder))

    from rl_core.evaluation.scores import evaluate
    from rl_core.evaluation.table import result_lines

    output = local_path(request.output_dir, "output_dir") if request.output_dir else folder
    require_writable(output, "output_dir")
    video = output / "evaluation.mp4" if request.video else None
    protocol = {name: getattr(request, name) for name in ("max_episode_frames", "sticky_actions")}
    if changed := json.loads(request.env_kwargs):
        protocol["env_kwargs"] = json.loads(policy.description["protocol"].get("env_kwargs", "{}")) | changed
    try:
        result = evaluate(
            policy,
            request.env,
            episodes=request.episodes,
            greedy=request.greedy,
            seed=request.seed,
            video=video,
            stop=stop,
            **{name: value for name, value in protocol.items() if value is not None},
        )
    except InterruptedError as error:
        print(f"{error} evaluation.json was not written.")
        return
    print("\n".join(result_lines(result)))
    path = output / "evaluation.json"
    write_atomically(path, json.dumps(result, indent=2) + "\n")
    videos = [own["video"] for own in result.get("tasks", {"": result}).values() if video]
    print(f"\nWrote {', '.join([str(path), *videos])}")


if __name__ == "__main__":
    run_command(main)
