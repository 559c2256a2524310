from pathlib import Path

import pytest

import launchers
from impala_tf.pbt.settings import PbtSettings
from launchers import algorithms
from launchers.command_line import parse_settings
from rl_core.environments.factory import describe_environment
from rl_core.errors import InputError
from rl_core.settings.fields import flat_values, override
from rl_core.settings.text import as_flagfile, parse_count
from rl_core.training.resolve import resolve

DEFAULTS = algorithms.DEFAULTS | {"pbt": PbtSettings()}
PACKAGED = sorted((Path(launchers.__file__).parent / "flags").glob("*/*.flags"))
PACKAGED = [path for path in PACKAGED if path.parent.name in DEFAULTS]


def parse(*arguments, algorithm="impala"):
    return parse_settings(arguments, DEFAULTS[algorithm], "usage", algorithm)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_impalas_atari_flags_are_table_g1():
    table = {
        "env": "ALE/Pong-v5",
        "network": "deep",
        "recurrent": False,
        "total_frames": 200_000_000,
        "terminal_on_life_loss": True,
        "sticky_actions": 0,
        "reward_clipping": "unit",
        "reward_scale": 1,
        "unroll_length": 20,
        "batch_size": 32,
        "discount": 0.99,
        "value_cost": 0.5,
        "entropy_cost": 0.01,
        "optimizer": "rmsprop",
        "rmsprop_momentum": 0,
        "optimizer_epsilon": 0.01,
        "learning_rate": 0.0006,
        "max_gradient_norm": 40,
        "anneal_learning_rate": True,
        "loss_reduction": "sum",
        "vtrace_lambda": 1,
        "replayed_unrolls": 0,
        "normalise_advantages": False,
        "normalise_observations": "off",
        "initializer": "truncated_normal",
    }
    assert table.items() <= flat_values(parse("--flagfile=atari.flags")).items()


def test_rnds_atari_flags_are_table_4_with_the_originals_protocol():
    table = {
        "env": "ALE/MontezumaRevenge-v5",
        "total_frames": 35_000 * 128 * 56 * 4,
        "unroll_length": 128,
        "batch_size": 56,
        "minibatches": 4,
        "epochs": 4,
        "extrinsic_coefficient": 2,
        "intrinsic_coefficient": 1,
        "optimizer": "adam",
        "learning_rate": 1e-4,
        "gae_lambda": 0.95,
        "entropy_cost": 0.001,
        "predictor_share": 0.25,
        "discount": 0.999,
        "intrinsic_discount": 0.99,
        "clip_range": 0.1,
        "sampler": "uniform",
        "buffer_rollouts": 1,
        "sticky_actions": 0.25,
        "terminal_on_life_loss": False,
        "max_noops": 0,
        "max_episode_frames": 18_000,
        "normalise_advantages": False,
        "max_gradient_norm": 0,
    }
    assert table.items() <= flat_values(parse("--flagfile=atari.flags", algorithm="rnd")).items()


@pytest.mark.parametrize("path", PACKAGED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_packaged_flagfiles_open_from_anywhere_and_round_trip(path):
    algorithm = path.parent.name
    settings = override(parse(f"--flagfile={path.name}", algorithm=algorithm), run_dir="it's a #1 café")
    Path("config.flags").write_text(as_flagfile(settings), encoding="utf-8")
    assert parse("--flagfile", "config.flags", algorithm=algorithm) == settings != DEFAULTS[algorithm]


SMALL_PRESETS = [f"{name}/{task}" for name in algorithms.DEFAULTS for task in ("cartpole", "pendulum")]


@pytest.mark.parametrize("preset", [*SMALL_PRESETS, "rnd/mountain_car", "rnd/key_door"])
def test_a_small_preset_has_the_network_that_it_was_released_with(preset):
    algorithm, name = preset.split("/")
    settings = parse(f"--flagfile={name}.flags", algorithm=algorithm)
    assert resolve(settings, describe_environment(settings.environment), 2).model.network == "mlp"


def test_a_local_file_comes_first_and_later_flags_override_it():
    Path("atari.flags").write_text("--flagfile=atari.flags\n--discount=0.5\n--seed=3\n--num_actors=5")
    values = flat_values(parse("--discount=0.1", "--flagfile=atari.flags", "--seed=4", "--num_actors=auto"))
    assert [values[name] for name in ("network", "discount", "seed", "num_actors")] == ["deep", 0.5, 4, None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_flagfile_as_an_editor_saves_it(encoding):
    Path("sub").mkdir()
    Path("sub/base.flags").write_text("--seed 7")
    lines = ["--discount=0.5  # don't", "  # a note", "", "  --flagfile=base.flags \\"]
    text = "\r\n".join([*lines, '--run_dir="a b#c" --recurrent'])
    Path("sub/my.flags").write_bytes(text.encode(encoding))
    expected = override(DEFAULTS["impala"], discount=0.5, seed=7, run_dir="a b#c", recurrent=True)
    assert parse("--flagfile=sub/my.flags") == expected


@pytest.mark.parametrize("text", ["200000000", "200_000_000", "2e8", "200M", "0.2B", "200000k"])
def test_counts(text):
    assert parse_count(text) == 200_000_000


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--learning_rat=1", "Did you mean --learning_rate"),
        ("--flagfile=atar.flags", "Did you mean atari.flags"),
        ("--total_frames=2.5", "whole number"),
        ("--total_frames=1,5M", "whole number"),
        ("--discount=nan", "finite"),
        ("--norecurrent=true", "--name=value"),
        ("pong", "'pong' is no flag"),
        ("--flagfile=bare.flags", "bare.flags, line 2"),
        ("--flagfile=a.flags", "includes itself"),
    ],
)
def test_mistakes_are_named(argument, message):
    Path("bare.flags").write_text("--seed=1\n0.5")
    Path("a.flags").write_text("--flagfile=b.flags")
    Path("b.flags").write_text("--flagfile=a.flags")
    with pytest.raises(InputError, match=message):
        parse(argument)
