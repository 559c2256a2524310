"""Flagfiles as people save and type them."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from launchers.algorithms import DEFAULTS
from launchers.command_line import parse_settings
from rl_core.errors import InputError
from rl_core.settings.fields import options, override
from rl_core.settings.flagfiles import MAX_BYTES
from rl_core.settings.text import as_flagfile
from rl_core.system.files import local_path
from tests.processes import run

CLEAN = {
    "discount": ("0.5", 0.5),
    "total_frames": ("2M", 2_000_000),
    "optimizer": ("adam", "adam"),
    "network": ("deep", "deep"),
    "mlp_sizes": ("8,16", (8, 16)),
    "recurrent": ("true", True),
    "anneal_learning_rate": ("false", False),
    "env": ("ALE/Pong-v5", "ALE/Pong-v5"),
}
EXPECTED = override(DEFAULTS["impala"], **{name: value for name, (_, value) in CLEAN.items()})
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, algorithm="impala"):
    Path("my.flags").write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse_settings(["--flagfile=my.flags"], DEFAULTS[algorithm], "", algorithm)


@st.composite
def messy_files(draw):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    text, newline = "", pick("\n", "\r\n")
    for name, (value, _) in draw(st.permutations(list(CLEAN.items()))):
        value = (
            value if name == "env" else pick(value, value.upper(), value.title(), value.replace(",", ", "))
        )
        quote = pick("", "'", '"')
        flag = pick(name, name.replace("_", "-")) + pick("=", " = ", " =", "= ", " ") + quote + value + quote
        if value == "true":
            flag = pick(flag, name)
        if value == "false":
            flag = pick(flag, f"no{name}", f"no-{name}")
        text += pick("", "  ", "\t") + pick("--", "-", "", "–") + flag
        text += pick(
            newline, " ", f" \\{newline}", f"  # don't --seed=9{newline}", f"{newline}{newline} # a{newline}"
        )
    return text.encode(pick("utf-8", "utf-8-sig", "utf-16"))


@in_one_folder
@given(messy_files())
def test_a_messy_file_gives_the_settings_of_a_clean_one(content):
    assert read(content) == EXPECTED


@in_one_folder
@given(st.binary(max_size=40) | st.text("-=,.\\'\"# \n\0~/seed1nowflagfile", max_size=30))
def test_any_content_is_read_or_refused_with_its_file(content):
    try:
        result = read(content)
    except InputError as error:
        assert "my.flags, line" in str(error)
    else:
        assert type(result) is type(EXPECTED)


def values_of(setting):
    low = setting.bounds.get("at_least", setting.bounds.get("above", -5))
    high = setting.bounds.get("at_most", setting.bounds.get("below", 2**40))
    if setting.choices:
        return st.sampled_from(setting.choices)
    return {
        bool: st.booleans,
        int: lambda: st.integers(int(low), int(high)),
        float: lambda: st.floats(low, high),
        tuple: lambda: st.lists(st.integers(1, 5000), min_size=1, max_size=3).map(tuple),
        str: lambda: st.text(min_size=1) | st.text("-=,\\'\"# “~/a", min_size=1),
    }[setting.type]()


@pytest.mark.parametrize("algorithm", DEFAULTS)
@settings(in_one_folder, max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_config_flags_round_trips(algorithm, data):
    known = {setting.name: setting for setting in options(DEFAULTS[algorithm])}
    names = {"run_dir", *data.draw(st.lists(st.sampled_from(sorted(known)), max_size=6))}
    try:
        chosen = override(
            DEFAULTS[algorithm], **{name: data.draw(values_of(known[name])) for name in sorted(names)}
        )
    except InputError:
        assume(False)
    assert read(as_flagfile(chosen), algorithm) == chosen


def test_paths_may_start_at_home_and_comments_may_be_in_any_encoding(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("home").mkdir()
    Path("home/base.flags").write_text("--seed=7")
    chosen = read("# café\n--flagfile=~/base.flags\n--run_dir \\\n  ~/run".encode("cp1252"))
    assert chosen.run.seed == 7 and local_path(chosen.run.run_dir, "run_dir") == tmp_path / "home" / "run"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--discount=0,99", "with a point and no comma"),
        ("--discount=0, 99", "with a point and no comma"),
        ("--total_frames=1.000", "may or may not mark thousands"),
        ("--mlp_sizes=1,024", "leave it out of thousands"),
        ("--discount=nan", "finite"),
        ("--batch_size=-4", "at least 1"),
        ("--run_dir=my run", "'run' is no flag"),
        ("--run_dir=“my run”", "curly quotes"),
        ("--run_dir='my run", "not closed"),
        ("--run_dir --seed=1", "--run_dir has no value"),
        ("--run_dir=$HOME/run", "expands no"),
        ("--recurrent=maybe", "true or false"),
        ("--norecurrent false", "ambiguous"),
        ("discount: 0.5", "is no flag"),
        ("discout=0.5", "Did you mean --discount"),
        ("--flagfile=my.flag", "Did you mean my.flags"),
        ("--flagfile=my.flags", "includes itself"),
        ("--flagfile=sub/../link.flags", "names no file|includes itself"),
        ("--run_dir=caf\udce9", "not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(line, message):
    Path("sub").mkdir()
    Path("link.flags").symlink_to("my.flags")
    with pytest.raises(InputError, match=rf"my\.flags, line 2: .*({message})"):
        read(f"--seed=1\n{line}\n".encode(errors="surrogateescape"))


def test_limits_on_size_and_includes():
    with pytest.raises(InputError, match="over 1,000,000 bytes"):
        read("#" * (MAX_BYTES + 1))
    with pytest.raises(InputError, match="over 1,000,000 bytes"):
        read("--flagfile=/dev/zero")
    for depth in range(20):  # A million reads, with no circle.
        Path(f"{depth}.flags").write_text(f"--flagfile={depth + 1}.flags\n" * 2 * (depth < 19))
    with pytest.raises(InputError, match="100 flagfiles at most"):
        read("--flagfile=0.flags")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("impala", "--learning_rate=nan", "finite"),
        ("impala", "--task=3", "Add --role=actor"),
        ("impala", "--role=learner --port=1 --address=a:2", "different ports"),
        ("impala", "--role=learner --cluster=ray", "Leave out --role"),
        ("impala", "--role=actor --address=http://host", "must be host:port"),
        ("impala", "--mlp_sizes=1M,1M", "--mlp_sizes would take at least"),
        ("acer", "--replay_steps=1e12", "--replay_steps would take at least 100,000 GB"),
        ("acer", "--replay_start=9 --replay_steps=8", "never start"),
        ("rnd", "--buffer_rollouts=1M", "--buffer_rollouts would take at least"),
        ("rnd", "--minibatches=57", "needs as many, and there are 56"),
        ("pbt", "--population=-1", "at least 2"),
        ("pbt", "--batch_size=1e12", "would take at least"),
        ("evaluate", "runs/pong", "is no flag"),
        ("export", "--fromat=tf_agents", "Did you mean --format"),
        ("benchmark", "--seconds=nan", "finite"),
        ("benchmark", "--algorithm=ACER --replay_steps=1e12", "would take at least"),
        ("sweep", "--vary=discount=0.5,2", "discount=2: --discount=2.0 must be at most 1"),
        ("report", "--threshold=1,5", "no comma"),
    ],
)
def test_every_command_refuses_before_tensorflow_loads(name, arguments, message):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    result = run(name, *arguments.split(), env=environment)
    assert result.returncode == 2 and re.search(f"Error: .*{message}", result.stderr), result.stderr[-500:]
    assert "tensorflow" not in result.stderr and not list(Path().iterdir())
