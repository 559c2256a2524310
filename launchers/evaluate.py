"""Plays whole episodes with a trained policy, prints a table and writes evaluation.json in the run folder.

python -m launchers.evaluate --run_dir=runs/pong --episodes=30 --video
"""

import json
import statistics
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from launchers.command import run_command
from launchers.command_line import parse_settings
from launchers.stored_run import StoredRun
from rl_core.run.files import write_whole
from rl_core.settings.fields import flat_values, option


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(StoredRun):
    episodes: int = option(30, "Episodes to play.", at_least=1)
    greedy: bool = option(False, "Take the most likely action in place of a sample.")
    video: bool = option(False, "Film the first episode, as evaluation.mp4 in the run folder.")
    seed: int = option(0, "Seeds environments and actions.", at_least=0)


def main(arguments: Sequence[str], stop: threading.Event) -> None:
    request = parse_settings(arguments, EvaluationSettings(), __doc__)
    saved = request.load()

    from rl_core.evaluation.episodes import play_episodes

    environment = saved.settings.environment
    video = request.folder / "evaluation.mp4" if request.video else None
    episodes = play_episodes(
        saved.network, environment, request.episodes, request.seed, request.greedy, video, stop
    )
    if len(episodes) < request.episodes:
        print("Stopped early, so evaluation.json was not written.")
        return

    returns = [episode.score for episode in episodes]
    lengths = [episode.length for episode in episodes]
    result = {
        "mean_return": statistics.fmean(returns),
        "returns": returns,
        "lengths": lengths,
        "checkpoint": saved.checkpoint.name,
        "frames": saved.progress.frames,
        "greedy": request.greedy,
        "seed": request.seed,
        "environment": flat_values(environment),
    }
    print(
        f"{environment.env}: {len(episodes)} episodes, {'greedy' if request.greedy else 'sampled'} actions, "
        f"{request.checkpoint} checkpoint ({saved.progress.frames:,} frames)\n"
    )
    summaries: dict[str, Callable] = {
        "mean": statistics.fmean,
        "median": statistics.median,
        "min": min,
        "max": max,
    }
    print(" " * 6 + "".join(f"{name:>12}" for name in summaries))
    for label, values in (("return", returns), ("length", lengths)):
        print(label + "".join(f"{summary(values):>12.2f}" for summary in summaries.values()))
    path = request.folder / "evaluation.json"
    write_whole(path, json.dumps(result, indent=2) + "\n")
    print(f"\nWrote {path}" + (f" and {video}" if video else ""))


if __name__ == "__main__":
    run_command(main)
