"""Trains a packaged flagfile, and writes each seed's curve where launchers.report finds it.

    python -m benchmarks.reference_runs impala pong.flags --seeds=1,2,3
    python -m benchmarks.reference_runs impala atari.flags --network=shallow --env=breakout --stop_at=40M

Other flags go to the launcher. A curve is rewritten every minute. While the code stays as it is, the same
command resumes its runs and skips those that are done.
"""

import argparse
import contextlib
import dataclasses
import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from launchers.report import LAUNCHER_DEFAULTS
from rl_core.errors import InputError
from rl_core.experiments.references.runs import Evaluation, ReferenceRun, packaged_curves_folder, recipe_of
from rl_core.experiments.report.runs import load_runs
from rl_core.experiments.report.scoring import RETURN
from rl_core.experiments.report.series import thinned
from rl_core.settings.text import parse_count
from rl_core.storage.log_reading import last_line
from rl_core.system.files import write_atomically
from rl_core.system.machine import allotted_cpus, describe_hardware

_MOST_POINTS, _WRITE_SECONDS = 100, 60


def current_commit() -> str:
    """Returns the last commit that changed the code. Only curves and docs may be uncommitted."""
    code = ["--", ".", ":!launchers/curves", ":!docs", ":!README.md", ":!benchmarks/*.csv"]
    if changed := subprocess.check_output(["git", "status", "--porcelain", *code], text=True):
        raise SystemExit(f"A curve names the commit that made it. Commit these first:\n{changed}")
    return subprocess.check_output(["git", "log", "-1", "--format=%h", *code], text=True).strip()


def reference_from(folder: Path, command: str, commit: str, hardware: str) -> ReferenceRun | None:
    """Returns the curve of the run in `folder`, or None if it has ended no episode."""
    (run,), _ = load_runs([folder])
    series = run.series(RETURN)
    # While a run trains, its episodes are logged ahead of its metrics.
    curve = thinned(series.at(np.flatnonzero(series.frames <= run.last["frames"])), _MOST_POINTS)
    if not len(curve.values):
        return None
    # The last score stands until the log ends.
    frames, seconds = (
        np.append(curve.frames, run.last["frames"]),
        np.append(3600 * curve.hours, run.last["seconds"]),
    )
    is_kept = np.append(np.diff(frames) > 0, True)
    points = (column[is_kept] for column in (frames, seconds, np.append(curve.values, curve.values[-1])))
    recipe = recipe_of(run.settings, LAUNCHER_DEFAULTS[run.settings["algorithm"]])
    return ReferenceRun(
        command, commit, hardware, run.settings["env"], run.settings["total_frames"], recipe, None, *points
    )


def evaluate(folder: Path, episodes: int) -> Evaluation:
    command = [sys.executable, "-m", "launchers.evaluate", f"--run_dir={folder}", f"--episodes={episodes}"]
    subprocess.run(command, check=True)
    result = json.loads((folder / "evaluation.json").read_bytes())
    low, high = result["confidence_interval"]
    return Evaluation(float(f"{result['mean_return']:.5g}"), float(f"{(high - low) / 2:.2g}"), episodes)


def record(arguments: argparse.Namespace, flags: list[str], seed: str, commit: str) -> None:
    """Trains one seed, to its end or to --stop_at, and writes its curve."""
    words = [
        "-m",
        f"launchers.{arguments.algorithm}",
        f"--flagfile={arguments.flagfile}",
        *flags,
        f"--seed={seed}",
    ]
    name = "-".join(re.findall(r"[\w.]+", " ".join([*flags, f"seed {seed}"]).replace("--env=", "")))
    place = Path(arguments.algorithm, Path(arguments.flagfile).stem, name)
    folder, path = arguments.folder / commit / place, arguments.output / f"{place}.csv"
    if (done := folder.with_name(f"{folder.name}.done-at-{arguments.stop_at or 'end'}")).exists():
        return
    cores = allotted_cpus()
    notes = shlex.join(["python", *words]), commit, f"{cores} core{'s' * (cores > 1)} of {arguments.cpu}"
    path.parent.mkdir(parents=True, exist_ok=True)

    def write(evaluation: Evaluation | None = None) -> None:
        if run := reference_from(folder, *notes):
            write_atomically(path, dataclasses.replace(run, evaluation=evaluation).as_csv())

    def has_reached_stop() -> bool:
        return (
            bool(arguments.stop_at)
            and last_line(folder / "metrics.jsonl").get("frames", 0) >= arguments.stop_at
        )

    if not has_reached_stop():
        with subprocess.Popen([sys.executable, *words, f"--run_dir={folder}"]) as process:
            written = time.monotonic()
            while process.poll() is None and not has_reached_stop():
                time.sleep(1)
                if time.monotonic() > written + _WRITE_SECONDS:
                    written = time.monotonic()
                    with contextlib.suppress(InputError):  # A slow start has written no run.json yet.
                        write()
            process.terminate()
        if process.returncode and not has_reached_stop():
            raise SystemExit(f"The run in {folder} failed.")
    write(evaluate(folder, arguments.episodes) if arguments.episodes else None)
    done.touch()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("algorithm", choices=LAUNCHER_DEFAULTS)
    parser.add_argument("flagfile")
    parser.add_argument("--seeds", default="1")
    parser.add_argument("--stop_at", type=parse_count, help="Frames after which a longer schedule is left.")
    parser.add_argument("--episodes", type=int, default=30, help="Of the final evaluation. 0 is none.")
    parser.add_argument("--cpu", default=describe_hardware()["cpu"], help="Where the system's name is vague.")
    parser.add_argument("--folder", type=Path, default=Path("runs/reference"), help="For the runs.")
    parser.add_argument("--output", type=Path, default=packaged_curves_folder(), help="For the curves.")
    arguments, flags = parser.parse_known_args()
    commit = current_commit()
    for seed in arguments.seeds.split(","):
        record(arguments, flags, seed, commit)


if __name__ == "__main__":
    main()
