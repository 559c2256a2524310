"""What one stack has stored, the other opens. What only the older one can do, the newer one explains."""

import ast
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import rl_core
from rl_core.stack import IS_KERAS_3
from tests import stack_runs
from tests.harness import small_run, task
from tests.processes import run
from tests.stacks import HAS_REVERB

CHECKOUT = Path(__file__).parents[1]
SOURCES = [path for name in ("*_tf", "rl_core", "launchers") for path in CHECKOUT.glob(f"{name}/**/*.py")]
needs_new_stack = pytest.mark.skipif(HAS_REVERB, reason="Reverb and TF-Agents are installed.")


def assert_close(outputs, expected, tolerance):
    assert outputs.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(outputs[name], values, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", stack_runs.RUNS)
def test_a_run_of_the_other_stack_acts_and_trains_on_as_it_does_there(tmp_path, name):
    with tarfile.open(stack_runs.STORED / ("keras2" if IS_KERAS_3 else "keras3") / f"{name}.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    folder = tmp_path / "run"
    expected = json.loads((folder / "expected.json").read_text())
    for policy in (stack_runs.load(name, folder), rl_core.load_export(folder / "export")):
        assert_close(stack_runs.outputs(policy, name), expected["stored"], 1e-5)

    # The same updates follow only if every slot of the optimiser has found its own weight again.
    stack_runs.train(name, folder, stack_runs.LATER_FRAMES)
    assert_close(stack_runs.outputs(rl_core.load_export(folder / "export"), name), expected["later"], 1e-4)
    assert np.abs(np.subtract(expected["later"]["value"], expected["stored"]["value"])).max() > 1e-3


def test_the_process_keeps_its_own_keras():
    assert "TF_USE_LEGACY_KERAS" not in os.environ and IS_KERAS_3 != HAS_REVERB
    users = [path.name for path in SOURCES if "IS_KERAS_3" in path.read_text(encoding="utf-8")]
    assert users == ["stack.py"]


def test_nothing_calls_what_only_linux_has():
    linux_only = {"sched_getaffinity", "sched_setaffinity", "fork", "forkserver", "fcntl", "memfd_create"}
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_bytes())):
            words = {getattr(node, field, None) for field in ("attr", "name", "module")}
            words.add(node.value if isinstance(node, ast.Constant) else None)
            assert not words & linux_only, path


@needs_new_stack
@pytest.mark.parametrize(
    ("values", "need"),
    [
        ({"transport": "reverb"}, "--transport=reverb needs Reverb.*pass --transport=memory"),
        ({"role": "learner"}, "--role=learner needs Reverb, which comes only with Python 3.10 or 3.11"),
        ({"cluster": "ray"}, "--cluster=ray needs Reverb"),
    ],
    ids=str,
)
def test_a_run_that_needs_reverb_says_so_before_it_starts(tmp_path, values, need):
    with pytest.raises(rl_core.InputError, match=need):
        small_run(tmp_path / "run", env=task("Vector"), **values)
    assert not (tmp_path / "run").exists()


@needs_new_stack
def test_an_actor_and_the_adapters_say_what_they_need():
    actor = run("impala", "--role=actor")
    assert actor.returncode == 2 and actor.stderr.startswith("Error: --role=actor needs Reverb")
    assert actor.stderr.count("\n") == 1
    program = "from impala_tf import ImpalaAgent"
    agent = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "needs TF-Agents, which comes only with Python 3.10 or 3.11" in agent.stderr.splitlines()[-1]
