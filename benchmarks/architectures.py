"""Prints Table 1 of the IMPALA paper for this machine: the frames/s of A3C, batched A2C and IMPALA.

python -m benchmarks.architectures

Other flags go to the trainer. Keep the machine idle.
"""

import argparse
import itertools

from benchmarks.speed import in_rounds, summary, timing_parser
from benchmarks.tables import markdown_table

_TASKS = ("even", "uneven")


def architectures(workers: int) -> dict[str, list[str]]:
    """Returns the flags that turn a3c.flags into each architecture, with `workers` environments."""
    threads = [f"--num_actors={workers}", f"--batch_size={workers}"]
    one_batch = ["--num_actors=1", f"--envs_per_actor={workers}", f"--env_processes={workers}"]
    return {
        "A3C": threads,
        "Batched A2C (sync step)": [*threads, "--noa3c", "--synchronous", *one_batch],
        "Batched A2C (sync traj.)": [*threads, "--noa3c", "--synchronous"],
        "IMPALA": [*threads, "--noa3c", "--correction=vtrace"],
    }


def _task_flags(task: str, arguments: argparse.Namespace) -> list[str]:
    return [f"--env=benchmarks.slow_tasks:{task}", f"--env_kwargs.seconds={arguments.step_seconds}"]


def main() -> None:
    parser = timing_parser(__doc__)
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--step_seconds", type=float, default=0.025, help="The mean in both tasks.")
    arguments, flags = parser.parse_known_args()
    rows = architectures(arguments.workers)
    variants = {
        f"{name}, {task}": ["--flagfile=a3c.flags", *rows[name], *_task_flags(task, arguments), *flags]
        for name, task in itertools.product(rows, _TASKS)
    }
    speeds = in_rounds("impala", variants, arguments.rounds, arguments.seconds)
    cells = [[name, *(summary(speeds[f"{name}, {task}"]) for task in _TASKS)] for name in rows]
    print(markdown_table(["Architecture", "Even steps", "Uneven steps"], cells))
    print(f"The environments alone allow {arguments.workers / arguments.step_seconds:,.0f} frames/s.")


if __name__ == "__main__":
    main()
