"""Trains each default.flags, and Stable-Baselines3's PPO, on the small tasks. `make docs` tabulates them.

    python -m benchmarks.small_tasks --agents=rnd,impala,acer,sb3 --seeds=11,12,13

Each run has one core, and those that are done are skipped. Ours are recorded by benchmarks.reference_runs,
which takes any other flags. It needs the box2d, minigrid and mujoco extras.
"""

import argparse
import csv
import json
import queue
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil
import scipy.stats

from benchmarks.peers.commands import install
from rl_core.system.machine import describe_hardware, usable_cores

_SB3_RESULTS = Path(__file__).with_name("small_tasks_sb3.csv")


class Task(NamedTuple):
    """Describes one row of the table."""

    env: str
    steps: int
    episodes: int
    """How many to evaluate."""
    flags: tuple[str, ...] = ()

    @property
    def all_flags(self) -> list[str]:
        return [f"--env={self.env}", f"--total_frames={self.steps}", *self.flags]


TUNED_ON = {
    "acrobot": Task("Acrobot-v1", 300_000, 300),
    "lunar_lander": Task("LunarLander-v3", 1_000_000, 100),
    "taxi": Task("Taxi-v4", 1_000_000, 1000),
    "taxi_masked": Task("Taxi-v4", 1_000_000, 1000, ("--action_masks",)),
    "frozen_lake": Task("FrozenLake-v1", 500_000, 2000),
    "blackjack": Task("Blackjack-v1", 300_000, 30_000),
    "pendulum": Task("Pendulum-v1", 300_000, 300),
    "door_key": Task("MiniGrid-DoorKey-5x5-v0", 300_000, 200),
}
HELD_OUT = {
    "cliff_walking": Task("CliffWalking-v1", 300_000, 100, ("--max_episode_frames=200",)),
    "lava_gap": Task("MiniGrid-LavaGapS5-v0", 300_000, 200),
    "double_pendulum": Task("InvertedDoublePendulum-v5", 300_000, 50),
}
TASKS = TUNED_ON | HELD_OUT


def own_run(algorithm: str, task: Task, seed: str, flags: list[str], core: int) -> None:
    recorder = [sys.executable, "-m", "benchmarks.reference_runs", algorithm, "default.flags"]
    _run([*recorder, *task.all_flags, *flags, f"--seeds={seed}", f"--episodes={task.episodes}"], core)


def sb3_run(python: Path, name: str, seed: str, core: int) -> None:
    task = TASKS[name]
    # SB3's PPO has no masks, and the script gives it no time limit.
    if task.flags or any((row["task"], row["seed"]) == (name, seed) for row in read_sb3_results()):
        return
    script = Path(__file__).parent / "peers" / "sb3_ppo.py"
    output = _run([python, script, task.env, task.steps, seed, task.episodes], core)
    result = json.loads(output.splitlines()[-1])
    returns = result["returns"]
    margin = scipy.stats.t.ppf(0.975, len(returns) - 1) * scipy.stats.sem(returns)
    figures = f"{statistics.fmean(returns):.5g}", f"{margin:.2g}", f"{result['cpu_seconds']:.0f}"
    with _SB3_RESULTS.open("a", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerow([name, seed, *figures, describe_hardware()["cpu"]])


def _run(command: list[object], core: int) -> str:
    """Runs a command on one core, and returns its output."""
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        process.cpu_affinity([core])
        output = process.stdout.read()
        if process.wait():
            raise SystemExit(f"{' '.join(map(str, command))} failed.")
    return output


def read_sb3_results() -> list[dict[str, str]]:
    return list(csv.DictReader(_SB3_RESULTS.read_text(encoding="utf-8").splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--agents", default="rnd,impala,acer,sb3")
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument("--seeds", default="11,12,13")
    parser.add_argument("--environment", type=Path, default=Path(".venv-sb3"), help="Where SB3 is installed.")
    arguments, flags = parser.parse_known_args()
    agents, tasks = arguments.agents.split(","), arguments.tasks.split(",")
    python = install(arguments.environment.absolute(), "sb3_requirements.txt") if "sb3" in agents else None
    free: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in usable_cores():
        free.put(core)

    def run(job: tuple[str, str, str]) -> None:
        (agent, name, seed), core = job, free.get()
        try:
            if agent == "sb3":
                sb3_run(python, name, seed, core)
            else:
                own_run(agent, TASKS[name], seed, flags, core)
        finally:
            free.put(core)
        print(f"{agent} on {name}, seed {seed}: done", flush=True)

    jobs = [(agent, task, seed) for seed in arguments.seeds.split(",") for agent in agents for task in tasks]
    with ThreadPoolExecutor(free.qsize()) as pool:
        list(pool.map(run, jobs))


if __name__ == "__main__":
    main()
