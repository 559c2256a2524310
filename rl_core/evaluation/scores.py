"""Evaluates a policy: resolves the protocol, plays episodes, and summarises their returns."""

import math
import os
import statistics
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import scipy.special

from rl_core.environments.atari.scores import human_normalised_summary, published_scores
from rl_core.environments.factory import describe_environment
from rl_core.environments.specs import describe_spaces
from rl_core.errors import InputError
from rl_core.evaluation.description import describe_protocol
from rl_core.evaluation.destination import task_video
from rl_core.evaluation.episodes import play_episodes
from rl_core.evaluation.policy import Policy
from rl_core.settings.fields import override
from rl_core.settings.training import ATARI_FRAME_CAP, EnvironmentSettings
from rl_core.system.plugins import Factory, named, named_wrappers

CONFIDENCE = 0.95


def evaluate(
    policy: Policy,
    env: str | Factory | None = None,
    *,
    episodes: int = 30,
    greedy: bool = False,
    seed: int = 0,
    video: str | os.PathLike[str] | None = None,
    stop: threading.Event | None = None,
    **protocol: Any,
) -> dict[str, Any]:
    """Plays whole episodes, and returns what `launchers.evaluate` writes to evaluation.json.

    Args:
        policy: from `train`, `load` or `load_export`.
        env: an id, or a class or function that makes an environment. Default: the one trained on.
        episodes: how many to play, in each task if there are several.
        greedy: whether to take the most likely action in place of a sample.
        seed: for environments and actions.
        video: an MP4 file for the first episode. With several tasks, each adds its name to that.
        stop: ends the evaluation early, with an InterruptedError.
        protocol: environment settings that differ from training's, such as `sticky_actions` or `env_kwargs`.
    """
    if episodes < 1:
        raise InputError(f"episodes={episodes} must be at least 1.")
    trained = policy.description["protocol"]
    with (
        named(env, "env", trained["env"]) as name,
        named_wrappers(protocol, trained.get("wrappers")) as protocol,
    ):
        # Another environment brings its own time limit.
        another = {"env": name, "max_episode_frames": None} if name not in (None, trained["env"]) else {}
        settings = override(EnvironmentSettings(), **trained | another | protocol)
        spec = describe_environment(settings)
        if another and _is_same(spec.name, trained["env"]):
            settings = override(EnvironmentSettings(), **trained | {"env": name} | protocol)
            spec = describe_environment(settings)
        for role, found in describe_spaces(spec).items():
            if found != (expected := policy.description[role]):
                raise InputError(
                    f"The policy's {role} is {expected}, but that of {spec.name} is {found}. Evaluate it on "
                    "an environment with the spaces that it was trained on."
                )
        video_path = Path(video) if video else None
        if spec.tasks:
            own = override(settings, full_action_space=True)
            tasks = {
                task: _play(
                    policy,
                    override(own, env=task),
                    episodes,
                    seed,
                    greedy,
                    video_path and task_video(video_path, task),
                    stop,
                )
                for task in spec.tasks
            }
            scores = _over_tasks(tasks) | {"protocol": describe_protocol(own, spec)}
        else:
            scores = _play(policy, settings, episodes, seed, greedy, video_path, stop)
    played = {
        "policy": str(policy.source),
        "frames": policy.description["frames"],
        "greedy": greedy,
        "seed": seed,
    }
    return scores | played


def confidence_interval(samples: Sequence[float]) -> list[float] | None:
    """Returns Student's t interval for the mean, or None for a single sample."""
    if len(samples) < 2:
        return None
    quantile = float(scipy.special.stdtrit(len(samples) - 1, (1 + CONFIDENCE) / 2))
    mean, margin = statistics.fmean(samples), quantile * statistics.stdev(samples) / len(samples) ** 0.5
    return [mean - margin, mean + margin]


def _is_same(env: str, other: str) -> bool:
    """Returns whether two names are one Gymnasium id, with or without the module that registers it."""
    return env.rpartition(":")[2] == other.rpartition(":")[2] and (
        env == other or (":" in env) != (":" in other)
    )


def _play(
    policy: Policy,
    settings: EnvironmentSettings,
    count: int,
    seed: int,
    greedy: bool,
    video: Path | None,
    stop: threading.Event | None,
) -> dict[str, Any]:
    spec = describe_environment(settings)
    # An environment with no time limit gets Atari's, so that evaluation always ends.
    limit = {"max_episode_frames": spec.time_limit or ATARI_FRAME_CAP}
    played = play_episodes(policy, override(settings, **limit), count, seed, greedy, video, stop)
    if len(played) < count:
        raise InterruptedError(f"Stopped after {len(played)} of {count} episodes of {spec.name}.")
    returns = [episode.score for episode in played]
    mean, true_mean = statistics.fmean(returns), statistics.fmean(episode.true_score for episode in played)
    return {
        "mean_return": mean,
        "confidence_interval": confidence_interval(returns),
        "median_return": statistics.median(returns),
        **_atari_comparison(spec.name, mean),
        **({} if math.isnan(true_mean) else {"mean_true_return": true_mean}),
        "returns": returns,
        "lengths": [episode.length for episode in played],
        "endings": ["terminated" if episode.terminated else "truncated" for episode in played],
        "protocol": describe_protocol(settings, spec) | limit,
        **({"video": str(video)} if video else {}),
    }


def _over_tasks(tasks: dict[str, dict[str, Any]]) -> dict[str, Any]:
    means = {task: result["mean_return"] for task, result in tasks.items()}
    return {
        "mean_return": statistics.fmean(means.values()),
        **{f"human_normalised_{name}": score for name, score in human_normalised_summary(means).items()},
        "returns": [score for result in tasks.values() for score in result["returns"]],
        "tasks": tasks,
    }


def _atari_comparison(task: str, mean: float) -> dict[str, Any]:
    if (reference := published_scores(task)) is None:
        return {}
    published = {
        name: {"return": score, "human_normalised": reference.human_normalised(score)}
        for name, score in reference._asdict().items()
    }
    return {"human_normalised": reference.human_normalised(mean), "published": published}
