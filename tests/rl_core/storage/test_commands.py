"""Drives random sequences of commands on one folder."""

import contextlib
import io
import itertools
import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from launchers import evaluate, export
from launchers.algorithms import DEFAULTS, load_algorithm
from launchers.command_line import parse_settings
from rl_core import Callback, InputError
from rl_core.api import train
from rl_core.storage.log_reading import last_line
from rl_core.storage.record import read_record
from rl_core.system.console import Console
from tests.harness import read_lines, user_task

START = [
    *("--flagfile=cartpole.flags", f"--env={user_task('Signal')}", "--total_frames=60", "--log_seconds=0"),
    *("--batch_size=2", "--envs_per_actor=2", "--unroll_length=5", "--mlp_sizes=4", "--env_processes=0"),
    *("--noanneal_learning_rate", "--transport=memory", "--checkpoint_seconds=0"),
]
CHANGES = [
    *("--learning_rate=0.25", "--learning_rate=0.125", "--total_frames=30", "--total_frames=150"),
    *("--flagfile=pendulum.flags", "--evaluate_every=20", "--replayed_unrolls=1", "--seed=9"),
]
PLACES = ["notes.txt", "export/notes.txt", "checkpoints/notes.txt", "NEWEST/notes.txt", "export/variables/a"]
COMMANDS = st.one_of(
    st.tuples(
        st.just("train"), st.lists(st.sampled_from(CHANGES), max_size=2), st.sampled_from([0, 1, 2, 99])
    ),
    st.tuples(st.just("put"), st.sampled_from(PLACES)),
    st.tuples(st.sampled_from(["evaluate", "export"])),
)


class Witness(Callback):
    """Logs the settings that each update trained with, and stops after some updates."""

    def __init__(self, updates):
        self.left = updates

    def on_start(self, run):
        if not self.left:
            run.stop()

    def on_log(self, run, metrics):
        metrics["budget"], self.left = run.settings.run.total_frames, self.left - 1
        self.on_start(run)


def train_on(folder, flags, updates):
    chosen = parse_settings([*flags, f"--run_dir={folder}"], DEFAULTS["impala"], "", "impala")
    before = last_line(folder / "metrics.jsonl").get("frames", 0)
    with pytest.raises(InputError, match="--seed=9") if "--seed=9" in flags else contextlib.nullcontext():
        result = train(load_algorithm("impala"), chosen, None, Console(io.StringIO()), [Witness(updates)])
        assert (result.progress.frames > before) == (updates > 0 and before < chosen.run.total_frames)


def values_at(record, frames):
    values = dict(record.values)
    for change in reversed(record.changes):
        values |= change["before"] if frames <= change["frames"] else {}
    return values


@pytest.mark.slow
@settings(max_examples=8)
@given(st.lists(COMMANDS, min_size=7, max_size=9))
def test_users_files_survive_and_the_record_tells_what_trained(commands):
    with tempfile.TemporaryDirectory() as name:
        folder, mine = Path(name), set()
        for kind, *details in [("train", START, 2), ("put", PLACES[3]), *commands]:
            if kind == "train":
                train_on(folder, *details)
            elif kind == "put":
                newest = max(folder.glob("checkpoints/update-*"))
                mine.add(path := folder / details[0].replace("NEWEST", str(newest)))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("mine")
            elif kind == "evaluate":
                evaluate.main([f"--run_dir={folder}", "--episodes=1"], threading.Event())
            else:
                try:
                    export.main([f"--run_dir={folder}"], threading.Event())
                except InputError as error:
                    assert "holds other files" in str(error) and any(
                        folder / "export" in p.parents for p in mine
                    )

            assert all(path.read_text() == "mine" for path in mine)
            record, lines = read_record(folder), read_lines(folder / "metrics.jsonl")
            assert [line["updates"] for line in lines] == list(range(1, len(lines) + 1))
            for line in lines:
                values = values_at(record, line["frames"])
                assert line["learning_rate"] == pytest.approx(values["learning_rate"])
                assert line["budget"] == values["total_frames"]
            assert all(a["frames"] <= b["frames"] for a, b in itertools.pairwise(record.changes))
            assert record.values["learning_rate"] == pytest.approx(lines[-1]["learning_rate"])
