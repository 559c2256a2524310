import importlib.metadata
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from rl_core.system.imports import install_command
from tests.processes import run
from tests.stacks import needs_old_stack

# What TensorFlow 2.22 raises under NumPy 2.6, followed by pages, as when a native library does not load.
FAILURE = """raise AttributeError("no attribute '_tf_api_names'" + "\\nand more" * 500)"""
RUN = Path(__file__).parents[2] / "data" / "format_1" / "impala"


def test_a_missing_extra_gives_its_command():
    assert install_command("mujoco").endswith("-m pip install 'imageio>=2.14.1' mujoco==3.3.7")
    assert install_command("ray").endswith("install 'ray>=2.49'")


@pytest.fixture
def broken(tmp_path, monkeypatch):
    """Returns a function that gives a module other code, in the processes that the test starts."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    return lambda module, code=FAILURE: (tmp_path / f"{module}.py").write_text(code)


def last_words(program):
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=100)
    assert result.returncode == 1
    return result.stderr.splitlines()[-1]


def assert_gives_the_remedy(message, cause):
    assert f"TensorFlow cannot be imported ({cause}" in message and len(message) < 800
    command = shlex.split(message.partition("Run: ")[2])
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    needs = [Requirement(text) for text in command[4:]]
    assert {need.name for need in needs} == {"tensorflow", "keras", "numpy"}
    # The command brings back the versions that these tests run on, and not the NumPy that broke it.
    assert all(importlib.metadata.version(need.name) in need.specifier for need in needs)
    assert not all("2.6.0" in need.specifier for need in needs if need.name == "numpy")


@pytest.mark.parametrize(
    "arguments",
    [
        ["impala", "--flagfile=cartpole.flags"],
        ["acer", "--flagfile=cartpole.flags"],
        ["rnd", "--flagfile=cartpole.flags"],
        ["train", "--algorithm=examples.new_algorithm:AWR"],
        ["pbt", "--flagfile=cartpole.flags"],
        ["sweep", "--base=cartpole.flags", "--seeds=2", "--sweep_dir=runs"],
        ["benchmark"],
        ["evaluate", f"--run_dir={RUN}", "--output_dir=runs"],
        ["export", f"--run_dir={RUN}", "--export_dir=runs"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_command_that_cannot_import_tensorflow_gives_the_remedy_in_a_line(broken, arguments):
    broken("tensorflow")
    result = run(*arguments)
    assert result.returncode == 2 and result.stderr.count("\n") == 1, result.stderr
    assert_gives_the_remedy(result.stderr, "AttributeError: no attribute '_tf_api_names'")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "program",
    [
        "from impala_tf import train",
        "import acer_tf; acer_tf.load",
        "from rnd_tf import RndBonus",
        "from rl_core import load_export",
        pytest.param("from rl_core import LocalServer", marks=needs_old_stack),
        pytest.param("import rl_core.adapters", marks=needs_old_stack),
    ],
)
def test_a_program_that_cannot_import_tensorflow_gets_the_remedy(broken, program):
    broken("tensorflow")
    assert_gives_the_remedy(last_words(program), "AttributeError: no attribute '_tf_api_names'")


def test_a_missing_tensorflow_gets_the_remedy():
    program = "import sys; sys.modules['tensorflow'] = None; from impala_tf import train"
    assert_gives_the_remedy(last_words(program), "ModuleNotFoundError")


def test_a_keras_that_cannot_import_another_backend_says_which_to_choose(broken, monkeypatch):
    broken("tensorflow", "import keras")
    broken("keras", "import absent_backend")
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    assert last_words("from impala_tf import train").endswith(
        "(ModuleNotFoundError: No module named 'absent_backend'). Set KERAS_BACKEND=tensorflow."
    )


def test_tensorflow_is_not_blamed_for_another_package(broken):
    broken("mine", "raise ValueError('Not TensorFlow.')")
    program = "from rl_core.system.imports import import_quietly; import_quietly('mine')"
    assert last_words(program) == "ValueError: Not TensorFlow."
