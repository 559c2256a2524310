"""Kills runs at random moments, over and over, and checks that each resumes with its logs whole.

python -m benchmarks.kills --kills=200

The kills are shared among the three algorithms and the transports that are installed. They are aimed in
turn at any moment, a checkpoint, an evaluation, the saving of a buffer and the export.
"""

import argparse
import collections
import itertools
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from rl_core.evaluation.description import read_description
from rl_core.storage.log_reading import last_line
from rl_core.system.imports import is_installed

AIMS = ("any moment", "checkpoint", "evaluation", "buffer", "export")
_LOGS = ("metrics.jsonl", "episodes.jsonl", "evaluations.jsonl")
_EVERY, _PATIENCE_SECONDS = 1000, 300
# Wide layers make a save slow enough to be hit.
_FLAGS = [
    *("--flagfile=cartpole.flags", "--mlp_sizes=256,256", "--learning_rate=1e-4", "--log_seconds=0"),
    *("--checkpoint_seconds=0.3", f"--evaluate_every={_EVERY}", "--evaluation_episodes=4"),
    *("--batch_size=8", "--envs_per_actor=8"),
]
_BUFFERS = {
    "impala": ["--replayed_unrolls=4"],
    "acer": ["--replay_start=500"],
    "rnd": ["--sampler=per", "--buffer_rollouts=4"],
}


def newest_progress(folder: Path) -> dict[str, int]:
    newest = max(folder.glob("checkpoints/update-*"), default=None)
    return json.loads((newest / "progress.json").read_text()) if newest else {"frames": 0, "updates": 0}


def covered_rows(folder: Path, frames: int) -> dict[str, list[dict]]:
    """Returns the rows of each log up to `frames`. Only a last line may be cut short."""
    rows = {}
    for name in _LOGS:
        lines = (folder / name).read_text().split("\n")[:-1] if (folder / name).exists() else []
        rows[name] = [row for row in map(json.loads, lines) if row["frames"] <= frames]
    return rows


class Victim:
    """One run, which is started and killed again and again."""

    def __init__(self, folder: Path, algorithm: str, transport: str, generator: random.Random) -> None:
        self.folder, self._generator = folder / f"{algorithm}-{transport}", generator
        self._launcher = [sys.executable, "-m", f"launchers.{algorithm}", f"--run_dir={self.folder}"]
        self._first_flags = [*_FLAGS, *_BUFFERS[algorithm], f"--transport={transport}"]
        self._log = folder / f"{self.folder.name}.log"
        self._covered: dict[str, list[dict]] = {name: [] for name in _LOGS}

    def kill(self, aim: str) -> str:
        """Starts the run and kills it. Returns what it was doing, as far as its folder shows."""
        before = newest_progress(self.folder)["frames"]
        drafts = self._drafts()
        budget = before + 2 * _EVERY if aim in ("buffer", "export") else 10**9
        signs: dict[str, Callable[[], object]] = {
            "any moment": lambda: "Run folder" in self._log.read_text(),
            "evaluation": lambda: "frames/s" in self._log.read_text() and self._is_evaluating(),
        }
        is_due = signs.get(aim, lambda: aim in map(_kind_of, self._drafts() - drafts))
        with self._start(budget) as process:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not is_due() and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.0005)
            longest = {"any moment": 5, "evaluation": 0.03, "export": 0.3}.get(aim, 0.002)
            time.sleep(self._generator.uniform(0, longest))
            process.kill()
        assert time.monotonic() < deadline and process.returncode in (0, -signal.SIGKILL), (
            self._log.read_text()
        )
        self._check(before)
        if not process.returncode:
            return "missed"
        if left := self._drafts() - drafts:
            return _kind_of(left.pop())
        return "evaluation" if "frames/s" in self._log.read_text() and self._is_evaluating() else "other"

    def finish(self) -> int:
        """Lets the run end, checks its logs and export, and returns its updates."""
        before = newest_progress(self.folder)["frames"]
        assert self._start(before + _EVERY).wait(_PATIENCE_SECONDS) == 0, self._log.read_text()
        self._check(before)
        frames = newest_progress(self.folder)["frames"]
        assert covered_rows(self.folder, sys.maxsize) == self._covered
        assert read_description(self.folder / "export")["frames"] == frames
        return len(self._covered[_LOGS[0]])

    def _start(self, budget: int) -> subprocess.Popen:
        # Once there is a record, the stored settings must be enough.
        flags = [] if (self.folder / "run.json").exists() else self._first_flags
        with self._log.open("w") as log:
            command = [*self._launcher, *flags, f"--total_frames={budget}"]
            return subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)

    def _is_evaluating(self) -> bool:
        """Tells it from the logs, since an update's episodes are written before its evaluation."""
        played, evaluated = (last_line(self.folder / name).get("frames", 0) for name in _LOGS[1:])
        return played // _EVERY > evaluated // _EVERY

    def _drafts(self) -> set[Path]:
        return {*self.folder.glob(".*.unfinished"), *self.folder.glob("checkpoints/.*.unfinished")}

    def _check(self, resumed_from: int) -> None:
        output, progress = self._log.read_text(), newest_progress(self.folder)
        assert "cannot be" not in output and "Error" not in output, output
        if resumed_from and "frames/s" in output:
            assert f"Resuming from {resumed_from:,} frames" in output, output
        rows = covered_rows(self.folder, progress["frames"])
        for name, earlier in self._covered.items():
            assert rows[name][: len(earlier)] == earlier, f"{name} has lost or changed a row."
        metrics, episodes, evaluations = rows.values()
        assert [line["updates"] for line in metrics] == list(range(1, progress["updates"] + 1))
        assert len(episodes) == progress.get("episodes", 0)
        evaluated = [line["frames"] for line in evaluations]
        assert evaluated == sorted(set(evaluated))
        assert {frames // _EVERY for frames in evaluated} == set(range(1, progress["frames"] // _EVERY + 1))
        self._covered = rows


def _kind_of(draft: Path) -> str:
    kinds = {".update": "checkpoint", ".export": "export", ".replay": "buffer", ".buffer": "buffer"}
    return kinds.get(draft.name[:7], "other")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    generator, hits = random.Random(arguments.seed), collections.Counter()
    transports = ["memory", "reverb"] if is_installed("reverb") else ["memory"]
    with tempfile.TemporaryDirectory() as name:
        victims = [Victim(Path(name), *pair, generator) for pair in itertools.product(_BUFFERS, transports)]
        # The numbers of runs and of aims share no factor, so each run meets each aim.
        for victim, aim in zip(itertools.cycle(victims), itertools.cycle(AIMS)):
            if hits.total() - hits["missed"] == arguments.kills:
                break
            hits[doing := victim.kill(aim)] += 1
            print(f"{hits.total()}: {victim.folder.name}, aimed at {aim}: {doing}", flush=True)
        updates = sum(victim.finish() for victim in victims)
    print(f"{arguments.kills} kills: {dict(hits)}. The logs hold each of {updates:,} updates once.")


if __name__ == "__main__":
    main()
