"""Trains each default.flags, and Stable-Baselines3's PPO, on the small tasks, and prints a table of scores.

    python -m benchmarks.small_tasks --agents=rnd,impala,acer,sb3 --seeds=11,12,13

Each run has one core. Its result is added to --results, and runs that are there already are skipped.
Other flags go to our trainers. It needs the box2d, minigrid and mujoco extras.
"""

import argparse
import csv
import json
import queue
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil
import scipy.stats

from benchmarks.peers.commands import install
from benchmarks.tables import markdown_table
from rl_core.system.machine import describe_hardware, usable_cores


class Task(NamedTuple):
    """Describes one row of the table."""

    env: str
    steps: int
    episodes: int
    """How many to evaluate."""
    flags: tuple[str, ...] = ()


TASKS = {
    "acrobot": Task("Acrobot-v1", 300_000, 300),
    "lunar_lander": Task("LunarLander-v3", 1_000_000, 100),
    "taxi": Task("Taxi-v4", 1_000_000, 1000),
    "taxi_masked": Task("Taxi-v4", 1_000_000, 1000, ("--action_masks",)),
    "frozen_lake": Task("FrozenLake-v1", 500_000, 2000),
    "blackjack": Task("Blackjack-v1", 300_000, 30_000),
    "pendulum": Task("Pendulum-v1", 300_000, 300),
    "door_key": Task("MiniGrid-DoorKey-5x5-v0", 300_000, 200),
    # The recipes were never tuned on these.
    "cliff_walking": Task("CliffWalking-v1", 300_000, 100, ("--max_episode_frames=200",)),
    "lava_gap": Task("MiniGrid-LavaGapS5-v0", 300_000, 200),
    "double_pendulum": Task("InvertedDoublePendulum-v5", 300_000, 50),
}
_COLUMNS = ("agent", "task", "seed", "mean_return", "margin", "cpu_seconds", "cpu")


def own_run(algorithm: str, task: Task, seed: int, flags: list[str], core: int) -> tuple[list[float], float]:
    """Trains and evaluates. Returns the episodes' returns, and the CPU seconds from launch to the export."""
    with tempfile.TemporaryDirectory() as folder:
        recipe = [
            "--flagfile=default.flags",
            f"--env={task.env}",
            f"--total_frames={task.steps}",
            *task.flags,
        ]
        train = ["-m", f"launchers.{algorithm}", *recipe, f"--seed={seed}", f"--run_dir={folder}", *flags]
        _, seconds = _run([sys.executable, *train], core)
        evaluate = ["-m", "launchers.evaluate", f"--run_dir={folder}", f"--episodes={task.episodes}"]
        _run([sys.executable, *evaluate], core)
        return json.loads(Path(folder, "evaluation.json").read_bytes())["returns"], seconds


def sb3_run(python: Path, task: Task, seed: int, core: int) -> tuple[list[float], float]:
    script = Path(__file__).parent / "peers" / "sb3_ppo.py"
    output, _ = _run([python, script, task.env, task.steps, seed, task.episodes], core)
    result = json.loads(output.splitlines()[-1])
    return result["returns"], result["cpu_seconds"]


def _run(command: list[object], core: int) -> tuple[str, float]:
    """Runs a command on one core, and returns its output and its CPU seconds."""
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        process.cpu_affinity([core])
        output, seconds = process.stdout.read(), sum(process.cpu_times()[:4])
        if process.wait():
            raise SystemExit(f"{' '.join(map(str, command))} failed.")
    return output, seconds


def read_results(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def table(rows: list[dict[str, str]], agents: list[str], tasks: list[str]) -> str:
    """Formats each cell as the median over seeds, their range, and the median of the CPU seconds.

    Seconds are those of the last row's kind of CPU, since those of two kinds cannot be compared.
    """

    def cell(agent: str, task: str) -> str:
        if not (own := [row for row in rows if (row["agent"], row["task"]) == (agent, task)]):
            return ""
        scores = [float(row["mean_return"]) for row in own]
        seconds = [float(row["cpu_seconds"]) for row in own if row["cpu"] == rows[-1]["cpu"]]
        spread = f" ({min(scores):.3g} to {max(scores):.3g})" if len(own) > 1 else ""
        time = f", {statistics.median(seconds):.0f} s" if seconds else ""
        return f"{statistics.median(scores):.3g}{spread}{time}"

    return markdown_table(["Task", *agents], [[task, *(cell(a, task) for a in agents)] for task in tasks])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--agents", default="rnd,impala,acer,sb3")
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument("--seeds", default="11,12,13")
    parser.add_argument("--results", type=Path, default=Path("runs/small_tasks.csv"))
    parser.add_argument("--environment", type=Path, default=Path(".venv-sb3"), help="Where SB3 is installed.")
    arguments, flags = parser.parse_known_args()
    agents, tasks, path = arguments.agents.split(","), arguments.tasks.split(","), arguments.results
    python = install(arguments.environment.absolute(), "sb3_requirements.txt") if "sb3" in agents else None
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(",".join(_COLUMNS) + "\n", encoding="utf-8")
    done = {(row["agent"], row["task"], row["seed"]) for row in read_results(path)}
    free: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in usable_cores():
        free.put(core)

    def run(job: tuple[str, str, str]) -> None:
        (agent, name, seed), core = job, free.get()
        try:
            if agent == "sb3":
                returns, seconds = sb3_run(python, TASKS[name], int(seed), core)
            else:
                returns, seconds = own_run(agent, TASKS[name], int(seed), flags, core)
        finally:
            free.put(core)
        margin = scipy.stats.t.ppf(0.975, len(returns) - 1) * scipy.stats.sem(returns)
        result = f"{statistics.fmean(returns):.5g}", f"{margin:.2g}", f"{seconds:.0f}"
        with path.open("a", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerow([*job, *result, describe_hardware()["cpu"]])

    jobs = [(agent, task, seed) for seed in arguments.seeds.split(",") for agent in agents for task in tasks]
    # SB3's PPO has no masks, and the script gives it no time limit.
    jobs = [job for job in jobs if job not in done and not (job[0] == "sb3" and TASKS[job[1]].flags)]
    with ThreadPoolExecutor(free.qsize()) as pool:
        list(pool.map(run, jobs))
    print(table(read_results(path), agents, tasks))


if __name__ == "__main__":
    main()
