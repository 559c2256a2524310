"""Run folders written by hand, for the tests of reports."""

import csv
import json


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def fake_run(folder, score, steps=10, figures=lambda step: {}, algorithm="rnd", changes=(), **settings):
    """Its episodes score `score` in the end, and it takes a second for 100 frames."""
    folder.mkdir(parents=True)
    settings = {"env": "CartPole-v1", "seed": 1, "total_frames": 1000, "score_window": 2} | settings
    record = {"format_version": 1, "algorithm": algorithm, "settings": settings, "changes": changes}
    (folder / "run.json").write_text(json.dumps(record))
    times = [{"frames": 100 * step, "seconds": step} for step in range(1, steps + 1)]
    waits = {"actor_wait_share": 0.25, "learner_wait_share": 0.5}
    write_lines(folder / "metrics.jsonl", [t | waits | figures(t["seconds"]) for t in times])
    write_lines(folder / "episodes.jsonl", [t | {"return": score * min(1, t["seconds"] / 8)} for t in times])
    return folder


def write_episodes(folder, returns, envs=("CartPole-v1",)):
    """Episode n ends at frame 10n and second n, and the `envs` take turns."""
    lines = [
        {"frames": 10 * n, "seconds": n, "env": envs[(n - 1) % len(envs)], "return": score}
        for n, score in enumerate(returns, start=1)
    ]
    write_lines(folder / "episodes.jsonl", lines)
    return folder


def table(folder, name):
    with (folder / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))
