"""Holds the code to every name, argument and flag that the first release documented.

interface.json is that release's snapshot, and is never edited. A name that moves must keep its old path too.
"""

import dataclasses
import functools
import importlib
import inspect
import json
import pkgutil
import re
import subprocess
import sys
import threading
from inspect import Parameter
from pathlib import Path

import gymnasium
import pytest

import rl_core
from launchers.command_line import parse_settings
from tests.stacks import skipped_if_not_installed

CHECKOUT = Path(__file__).parents[2]
RELEASED = json.loads((CHECKOUT / "tests" / "data" / "format_1" / "interface.json").read_text())
TRAINERS = {"impala": "impala_tf.ImpalaSettings", "acer": "acer_tf.AcerSettings", "rnd": "rnd_tf.RndSettings"}
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def by_owner(section):
    """Spreads out a section whose keys list the commands or classes that share their entries."""
    entries = {}
    for owners, shared in RELEASED[section].items():
        for owner in owners.split():
            entries.setdefault(owner, {}).update(shared)
    return entries


FLAGS, SETTINGS = by_owner("flags"), by_owner("settings")


def find(path):
    """The object at a dotted path, as `import` and attribute access give it."""
    with skipped_if_not_installed():
        importlib.import_module("rl_core.adapters" if path.startswith("rl_core.adapters") else "rl_core")
        return pkgutil.resolve_name(path)


def parameters_of(function):
    """A constructor that only hands its arguments on counts as the one that it hands them to."""
    parameters = inspect.signature(function).parameters
    if inspect.isclass(function) and tuple(p.kind for p in parameters.values()) == VARIADIC:
        return parameters_of(function.__base__)
    return parameters


def keeps_default(released, default):
    """In the snapshot, `...` stands for any default, and a dict for a dataclass's fields."""
    if released is Parameter.empty:
        return True
    if released is ...:
        return default is not Parameter.empty
    if dataclasses.is_dataclass(default):
        return isinstance(released, dict) and released.items() <= dataclasses.asdict(default).items()
    return default == released


def breaks(released, function):
    """Lists the ways in which a call that suited the `released` parameters could now go wrong."""
    old, new = inspect.signature(eval(f"lambda {released}: None")).parameters, parameters_of(function)
    old_order, new_order = ([name for name, p in each.items() if p.kind in POSITIONAL] for each in (old, new))
    problems = [] if new_order[: len(old_order)] == old_order else [f"the order is now {new_order}"]
    for name, before in old.items():
        if before.kind in VARIADIC:
            if all(p.kind != before.kind for p in new.values()):
                problems.append(f"{before} is gone")
        elif name not in new:
            problems.append(f"{name} is gone")
        elif new[name].kind != before.kind:
            problems.append(f"{name} is now {new[name].kind.description}")
        elif not keeps_default(before.default, new[name].default):
            problems.append(f"{name} has lost its default of {before.default!r}")
    required = [name for name, p in new.items() if p.default is p.empty and p.kind not in VARIADIC]
    return problems + [f"{name} is new and required" for name in required if name not in old]


def help_of(module, *arguments):
    command = [sys.executable, "-m", module, *arguments, "--help"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def flags_of(launcher):
    """Each flag in the launcher's help, as its default followed by its choices."""
    lines = re.findall(r"^  --(\w+)=(\S*)(?: +\((.*)\))?$", help_of(f"launchers.{launcher}"), re.MULTILINE)
    return {name: [default, *re.findall(r"[^ |]+", choices)] for name, default, choices in lines}


def assert_reads(launcher, *flags):
    """Flags are read in order, so one that is refused at the end shows that the others are known."""
    with pytest.raises(rl_core.InputError, match="no flag --end_of_the_line"):
        find(f"launchers.{launcher}.main")([*flags, "--end_of_the_line"], threading.Event())


@pytest.mark.parametrize("module", RELEASED["modules"])
def test_a_module_imports(module):
    assert inspect.ismodule(find(module))


@pytest.mark.parametrize("package", RELEASED["exports"])
def test_a_package_exports_what_it_did(package):
    assert set(RELEASED["exports"][package]) <= set(find(package).__all__)
    assert all(find(f"{package}.{name}") for name in RELEASED["exports"][package])


@pytest.mark.parametrize("path", RELEASED["parameters"])
def test_a_function_takes_the_calls_that_it_took(path):
    assert breaks(RELEASED["parameters"][path], find(path)) == []


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0, **others: 0, None),
        (lambda a=0, b=1, *, c=2, **rest: 0, None),
        (lambda a, d=0, b=1, *, c=2, **rest: 0, "the order is now ['a', 'd', 'b']"),
        (lambda a, b=3, *, c=2, **rest: 0, "b has lost its default of 1"),
        (lambda a, b, *, c=2, **rest: 0, "b has lost its default of 1"),
        (lambda a, /, b=1, *, c=2, **rest: 0, "a is now positional-only"),
        (lambda a, b=1, **rest: 0, "c is gone"),
        (lambda a, b=1, *, c=2: 0, "**rest is gone"),
        (lambda a, b=1, *, c=2, d, **rest: 0, "d is new and required"),
    ],
)
def test_only_optional_additions_pass_as_compatible(function, problem):
    assert breaks("a, b=1, *, c=2, **rest", function) == ([problem] if problem else [])


@pytest.mark.parametrize("path", RELEASED["classes"])
def test_a_class_keeps_its_bases_and_attributes(path):
    released, cls = RELEASED["classes"][path], find(path)
    assert [base for base in released.get("bases", []) if not issubclass(cls, find(base))] == []
    assert [name for name in released.get("attributes", []) if not hasattr(cls, name)] == []


@pytest.mark.parametrize("path", SETTINGS)
def test_settings_keep_their_attribute_paths_and_defaults(path):
    settings = find(path)()
    values = {name: functools.reduce(getattr, name.split("."), settings) for name in SETTINGS[path]}
    assert json.loads(json.dumps(values)) == SETTINGS[path]
    assert dataclasses.replace(settings) == settings and settings in {settings}


@pytest.mark.parametrize("launcher", FLAGS)
def test_a_launcher_keeps_its_flags_with_their_defaults_and_choices(launcher):
    today, kept = flags_of(launcher), {}
    for name in FLAGS[launcher].keys() & today.keys():
        default, *choices = today[name]
        kept[name] = [default, *(choice for choice in FLAGS[launcher][name][1:] if choice in choices)]
    assert kept == FLAGS[launcher]


@pytest.mark.parametrize("algorithm", TRAINERS)
def test_a_trainers_flags_set_the_attributes_that_they_did(algorithm):
    defaults = find(TRAINERS[algorithm])()
    spelt_out = [f"--{name}={default}" for name, (default, *_) in FLAGS[algorithm].items()]
    assert parse_settings(spelt_out, defaults, "", algorithm) == defaults
    for path in SETTINGS[TRAINERS[algorithm]]:
        group, name = path.split(".")
        for choice in FLAGS[algorithm][name][1:]:
            settings = parse_settings([f"--{name}={choice}"], defaults, "", algorithm)
            assert getattr(getattr(settings, group), name) == choice


@pytest.mark.parametrize("algorithm", TRAINERS)
@pytest.mark.parametrize("launcher", ["sweep", "benchmark"])
def test_a_launcher_takes_each_algorithms_flags(launcher, algorithm):
    flags = [f"--{name}={default}" for name, (default, *_) in FLAGS[algorithm].items()]
    assert_reads(launcher, f"--algorithm={algorithm}", *flags)


@pytest.mark.parametrize("launcher", RELEASED["flagfiles"])
def test_packaged_flagfiles_open_by_name(tmp_path, monkeypatch, launcher):
    monkeypatch.chdir(tmp_path)
    for name in RELEASED["flagfiles"][launcher]:
        if launcher in TRAINERS:
            defaults = find(TRAINERS[launcher])()
            assert parse_settings([f"--flagfile={name}"], defaults, "", launcher) != defaults
        else:
            assert_reads(launcher, f"--flagfile={name}")


@pytest.mark.parametrize("command", RELEASED["benchmarks"])
def test_a_benchmark_starts_and_keeps_its_flags(command):
    text = help_of(*command.split())
    assert text and set(RELEASED["benchmarks"][command]) <= set(re.findall(r"--\w+", text))


@pytest.mark.parametrize("name", RELEASED["environments"])
def test_an_environment_is_made_by_its_id(name):
    env = gymnasium.make(name)
    assert RELEASED["environments"][name] == {
        "observation": list(env.reset(seed=0)[0].shape),
        "actions": env.action_space.n,
        "max_episode_steps": env.spec.max_episode_steps,
    }
