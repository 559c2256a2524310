"""Writes this stack's stored runs, for the other stack to open: python -m tests.stack_runs

The archives under tests/data/stacks stand for what users have stored. Add to them, and never rewrite one.
"""

import importlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from rl_core.stack import IS_KERAS_3
from tests.harness import small_run, task

STORED = Path(__file__).parent / "data" / "stacks"
FRAMES, LATER_FRAMES = 60, 100
# RMSProp with a large epsilon keeps a step in proportion to its gradient, so rounding stays small.
SHARED = {"synchronous": True, "transport": "memory", "optimizer": "rmsprop", "rmsprop_momentum": 0.5}
SHARED |= {"optimizer_epsilon": 0.01, "learning_rate": 0.01, "anneal_learning_rate": False}
RUNS = {
    "impala": {"env": task("Continuous"), "recurrent": True, "normalise_observations": "running"},
    "acer": {"env": task("Continuous"), "replay_start": 0, "separate_critic": True},
    "rnd": {"env": task("Vector"), "recurrent": True, "sampler": "per", "buffer_rollouts": 2},
    "impala-own-torso": {"env": task("Colour"), "network": "tests.tasks:varied_torso"},
}


def train(name, folder, frames):
    return small_run(folder, name.partition("-")[0], **SHARED | RUNS[name], total_frames=frames)


def load(name, folder):
    return importlib.import_module(f"{name.partition('-')[0]}_tf").load(folder)


def outputs(policy, name):
    """What the policy makes of fixed observations, without its random action."""
    generator = np.random.RandomState(0)
    is_image = RUNS[name]["env"] == task("Colour")
    batch = generator.randint(256, size=(2, 40, 48, 3)) if is_image else generator.randn(2, 4)
    response = policy.respond(batch)
    return {key: np.asarray(response[key]).tolist() for key in response.keys() - {"action"}}


def write(name, archive):
    with tempfile.TemporaryDirectory() as scratch:
        folder, later = Path(scratch, "run"), Path(scratch, "later")
        train(name, folder, FRAMES)
        for events in folder.glob("events.*"):  # Their names hold the host's.
            events.unlink()
        train(name, shutil.copytree(folder, later), LATER_FRAMES)
        expected = {"stored": outputs(load(name, folder), name), "later": outputs(load(name, later), name)}
        (folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(folder, "run")


if __name__ == "__main__":
    for run_name in RUNS:
        path = STORED / ("keras3" if IS_KERAS_3 else "keras2") / f"{run_name}.tar.xz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write(run_name, path)
