"""Writes docs/results.md and the docs' learning curves from the packaged curves. `make docs` runs it."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.ticker import EngFormatter

from benchmarks.curves import Curve
from benchmarks.plot import draw_curves
from benchmarks.small_tasks import HELD_OUT, TUNED_ON, Task, read_sb3_results
from benchmarks.tables import markdown_table
from launchers.report import LAUNCHER_DEFAULTS
from rl_core.environments.atari.scores import published_scores
from rl_core.environments.atari.simulator import find_game
from rl_core.experiments.references.published import scores_published_for
from rl_core.experiments.references.runs import ReferenceRun, read_references
from rl_core.experiments.report.durations import format_duration
from rl_core.settings.flagfiles import packaged_folder

Seeds = Sequence[ReferenceRun]

_DOCS = Path(__file__).parents[1] / "docs"
_GOALS = {
    "ALE/Pong-v5": 18,
    "BitFlipping-v0": 0.9,
    "CartPole-v1": 475,
    "KeyDoorRooms-v0": 0.9,
    "MiniGrid-KeyCorridorS3R2-v0": 0.8,
    "MountainCar-v0": -180,
    "Pendulum-v1": -250,
}
_FIGURES = {
    "impala": ("impala", ["pong.flags", "cartpole.flags", "pendulum.flags"]),
    "atari_fast": ("impala", ["atari_fast.flags"]),
    "acer": ("acer", ["pong.flags", "cartpole.flags", "pendulum.flags", "mujoco.flags"]),
    "rnd": ("rnd", ["key_door.flags", "mountain_car.flags", "cartpole.flags", "pendulum.flags"]),
}
_ATARI_5 = ("battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert")
_SAME_BUDGET = 0.02
_AGENTS = {"rnd": "PPO", "impala": "IMPALA", "acer": "ACER"}
_PEER = "Stable-Baselines3's PPO"


def number(value: float) -> str:
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}").replace("-", "−")


def percent(share: float) -> str:
    return f"{100 * share:,.0f}%".replace("-", "−")


def count(frames: float) -> str:
    return EngFormatter(sep="")(float(f"{frames:.3g}")).replace("G", "B")


def each(values: Iterable[str]) -> str:
    """Lists one value for each seed, or the single value that all have."""
    values = list(values)
    return values[0] if len(set(values)) == 1 else " / ".join(values)


def _recipe(run: ReferenceRun) -> str:
    return " ".join([run.flagfile, *(flag for flag in run.flags if not flag.startswith("--env="))])


def _frames(run: ReferenceRun) -> str:
    return count(run.budget) if run.is_finished else f"**{count(run.frames[-1])} of {count(run.budget)}**"


def _rise(seeds: Seeds) -> str:
    """Formats the frames at which each seed first reached its task's mark."""
    if (goal := _GOALS.get(seeds[0].env)) is None:
        return ""
    firsts = (next(map(count, run.frames[run.returns >= goal]), "never") for run in seeds)
    return f"{number(goal)}: {each(firsts)}"


def _scores(seeds: Seeds) -> list[str]:
    """Returns the cells of the last training scores and of the evaluations."""
    evaluations = (number(run.evaluation.mean) if run.evaluation else "Not run" for run in seeds)
    return [each(number(run.returns[-1]) for run in seeds), each(evaluations)]


def _time(seeds: Seeds) -> str:
    """Formats the median time on the last seed's hardware, since times on two kinds cannot be compared."""
    seconds = [run.seconds[-1] for run in seeds if run.hardware == seeds[-1].hardware]
    return f"{format_duration(statistics.median(seconds))} on {seeds[-1].hardware}"


def preset_table(references: Sequence[Seeds]) -> str:
    def row(seeds: Seeds) -> list[str]:
        return [
            *(f"`{_recipe(seeds[0])}`", seeds[0].env, each(map(_frames, seeds))),
            *(each(str(run.seed) for run in seeds), *_scores(seeds), _rise(seeds), _time(seeds)),
        ]

    heading = ["Preset", "Task", "Frames", "Seeds", "Training", "Evaluation", "First reached", "Time"]
    return markdown_table(heading, map(row, references))


def published_table(references: Sequence[Seeds]) -> str:
    """Sets runs beside the scores that were published for as many frames."""
    rows = []
    for seeds in references:
        first, frames = seeds[0], min(run.frames[-1] for run in seeds)
        theirs = [
            f"{score.agent}: {number(score.score)} ({score.source})"
            for score in scores_published_for(first.env, first.recipe.get("network"))
            if score.frames and abs(frames / score.frames - 1) < _SAME_BUDGET
        ]
        if theirs:
            name = f"`{first.algorithm}/{_recipe(first)}`"
            rows.append([name, first.env, count(frames), *_scores(seeds), "<br>".join(theirs)])
    return markdown_table(["Preset", "Task", "Frames", "Training", "Evaluation", "Published"], rows)


def _is_of_atari_5(run: ReferenceRun) -> bool:
    return _recipe(run) == "atari_fast.flags" and find_game(run.env) in _ATARI_5


def atari_5_table(references: Sequence[Seeds]) -> str:
    """Sets each game's first seed beside the human and the IMPALA paper's shallow agent."""
    rows, shares = [], []
    for run, *_ in references:
        published = published_scores(run.env)
        if _is_of_atari_5(run) and published and run.evaluation:
            mean, margin, _ = run.evaluation
            shares.append([published.human_normalised(score) for score in (mean, published.impala_shallow)])
            score = f"{number(mean)} ± {number(margin)}"
            rows.append(
                [run.env, _frames(run), str(run.seed), score, *map(percent, shares[-1]), _time([run])]
            )
    if len(rows) == len(_ATARI_5):
        rows.append(["**Median**", "", "", "", *(f"**{percent(m)}**" for m in np.median(shares, axis=0)), ""])
    heading = ["Game", "Frames", "Seed", "Evaluation", "Of human", "The paper's shallow agent", "Time"]
    return markdown_table(heading, rows)


def default_table(references: Sequence[Seeds], tasks: Mapping[str, Task]) -> str:
    def cell(runs: list[tuple[float, float]]) -> str:
        if not runs:
            return "Not run"
        scores, seconds = zip(*runs, strict=True)
        spread = f" ({number(min(scores))} to {number(max(scores))})" if len(scores) > 1 else ""
        return f"{number(statistics.median(scores))}{spread} in {statistics.median(seconds):,.0f} s"

    def own(algorithm: str, task: Task) -> list[tuple[float, float]]:
        return [
            (run.evaluation.mean, run.seconds[-1])
            for seeds in references
            for run in seeds
            if run.algorithm == algorithm and run.evaluation and run.flags == task.all_flags
        ]

    def row(name: str, task: Task) -> list[str]:
        peer = [row for row in read_sb3_results() if row["task"] == name]
        return [
            *(" ".join([task.env, *(f"`{flag}`" for flag in task.flags)]), count(task.steps)),
            *(cell(own(algorithm, task)) for algorithm in _AGENTS),
            cell([(float(row["mean_return"]), float(row["cpu_seconds"])) for row in peer]),
        ]

    heading = ["Task", "Steps", *_AGENTS.values(), _PEER]
    return markdown_table(heading, (row(name, task) for name, task in tasks.items()))


def default_agents_table(references: Sequence[Seeds]) -> str:
    """Lists the seeds and the hardware behind each column of `default_table`."""
    runs = [(_AGENTS[run.algorithm], run.seed, run.hardware) for seeds in references for run in seeds]
    runs += [(_PEER, int(row["seed"]), f"1 core of {row['cpu']}") for row in read_sb3_results()]

    def row(agent: str) -> list[str]:
        columns = zip(*(run[1:] for run in runs if run[0] == agent), strict=True)
        return [agent, *(", ".join(map(str, sorted(set(column)))) for column in columns)]

    return markdown_table(["Agent", "Seeds", "Hardware"], map(row, [*_AGENTS.values(), _PEER]))


def without_a_curve(references: Sequence[Seeds]) -> list[str]:
    covered = {(seeds[0].algorithm, seeds[0].flagfile) for seeds in references}
    return [
        f"{algorithm}/{path.name}"
        for algorithm in sorted(LAUNCHER_DEFAULTS)
        for path in sorted(packaged_folder(algorithm).glob("*.flags"))
        if (algorithm, path.name) not in covered
    ]


def page(references: Sequence[Seeds]) -> str:
    """Returns the text of docs/results.md."""

    def where(condition: Callable[[ReferenceRun], bool]) -> list[Seeds]:
        return [seeds for seeds in references if condition(seeds[0])]

    def has_own_table(run: ReferenceRun) -> bool:
        return run.flagfile == "default.flags" or _is_of_atari_5(run)

    def presets(algorithm: str) -> str:
        return preset_table(where(lambda run: run.algorithm == algorithm and not has_own_table(run)))

    defaults = where(lambda run: run.flagfile == "default.flags")
    template = Path(__file__).with_suffix(".md").read_text(encoding="utf-8")
    return template.format(
        **{algorithm: presets(algorithm) for algorithm in LAUNCHER_DEFAULTS},
        published=published_table(references),
        atari_5=atari_5_table(references),
        default_agents=default_agents_table(defaults),
        tuned_on=default_table(defaults, TUNED_ON),
        held_out=default_table(defaults, HELD_OUT),
        missing=", ".join(f"`{name}`" for name in without_a_curve(references)),
    )


def main() -> None:
    references = read_references()
    (_DOCS / "results.md").write_text(page(references), encoding="utf-8")
    for name, (algorithm, flagfiles) in _FIGURES.items():
        panels = {
            f"{seeds[0].env}\n{_recipe(seeds[0])}": [Curve(r.frames, r.seconds, r.returns) for r in seeds]
            for flagfile in flagfiles
            for seeds in references
            if (seeds[0].algorithm, _recipe(seeds[0])) == (algorithm, flagfile)
        }
        draw_curves(panels).savefig(_DOCS / f"figures/{name}.png", dpi=100)


if __name__ == "__main__":
    main()
