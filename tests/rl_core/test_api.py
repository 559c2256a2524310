import importlib
import shutil

import gymnasium
import keras
import pytest

import acer_tf
import impala_tf
from launchers.algorithms import DEFAULTS
from launchers.command_line import parse_settings
from rl_core import InputError, evaluate, load_export
from rl_core.environments.factory import describe_environment
from rl_core.settings.fields import override
from rl_core.settings.flagfiles import packaged_folder
from rl_core.settings.presets import preset_values
from rl_core.settings.training import EnvironmentSettings
from rl_core.storage.checkpoints import Checkpoints
from rl_core.storage.record import read_record
from tests import tasks
from tests.harness import SMALL, same_weights, small_run, task
from tests.stacks import skipped_if_not_installed


@pytest.mark.parametrize("package", ["impala_tf", "acer_tf", "rnd_tf", "rl_core", "rl_core.adapters"])
def test_every_public_name_is_there(package):
    with skipped_if_not_installed():
        module = importlib.import_module(package)
        assert module.__all__ and all(getattr(module, name).__name__ == name for name in module.__all__)
    assert not hasattr(module, "nonsense")


@pytest.mark.parametrize("algorithm", DEFAULTS)
def test_a_preset_is_its_flagfile(algorithm):
    defaults, paths = DEFAULTS[algorithm], list(packaged_folder(algorithm).glob("*.flags"))
    assert len(paths) >= 3
    for path in paths:
        expected = parse_settings([f"--flagfile={path}"], defaults, "", algorithm)
        assert override(defaults, **preset_values(algorithm, defaults, path.stem)) == expected


@pytest.mark.parametrize(
    ("env", "network", "frames"),
    [("pong", "deep", 200e6), (task("Vector"), None, 300e3), (task("Colour"), None, 300e3)],
)
def test_the_default_preset_suits_the_environment(env, network, frames):
    from impala_tf.agent import LIBRARY

    settings = LIBRARY.settings(describe_environment(EnvironmentSettings(env=env)), None, None)
    assert (settings.model.network, settings.run.total_frames) == (network, frames)


def test_lambdas_train_resume_and_load(tmp_path):
    def arguments():
        return {"env": lambda: tasks.Target(), "network": lambda: keras.layers.Dense(7, "tanh")}

    impala_tf.train(**arguments(), run_dir=tmp_path, **SMALL)
    policy = impala_tf.train(**arguments(), run_dir=tmp_path, **SMALL | {"total_frames": 400})
    assert policy.description["frames"] >= 400 and policy.network.body.torsos[0].weights[0].shape == (1, 7)
    assert policy.act([1.0]) in tasks.Target.action_space
    assert same_weights(impala_tf.load(tmp_path, **arguments()).network.weights, policy.network.weights)

    shipped = load_export(tmp_path / "export")
    assert (
        evaluate(shipped, tasks.Target, episodes=2)["returns"]
        == evaluate(policy, tasks.Target, episodes=2)["returns"]
    )
    with pytest.raises(InputError, match=r"defined in the program that trained.*--env=module:Name"):
        evaluate(shipped)
    with pytest.raises(InputError, match=r"torso .* Use the run's export"):
        impala_tf.load(tmp_path, env=tasks.Target)
    with pytest.raises(InputError, match=r"Use impala_tf\.load"):
        acer_tf.load(tmp_path)


def test_what_can_be_imported_is_recorded_by_name(tmp_path):
    acer_tf.train(tasks.Constant, tasks.small_torso, run_dir=tmp_path, max_episode_frames=4, **SMALL)
    stored = read_record(tmp_path).values
    assert (stored["env"], stored["network"]) == ("tests.tasks:Constant", "tests.tasks:small_torso")
    assert evaluate(acer_tf.load(tmp_path), episodes=1)["returns"] == [8]


SHARED = tasks.Constant()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": SHARED}, "instance of Constant.*Pass its class"),
        ({"env": tasks.Noise}, "must need no arguments"),
        ({"env": lambda: "CartPole-v1"}, "returned str"),
        ({"env": lambda: SHARED}, "one environment twice"),
        ({"network": keras.layers.Dense(3)}, "instance of Dense"),
        ({"preset": "cartpol"}, "Did you mean cartpole"),
        ({"learning_rat": 0.1}, "Did you mean learning_rate"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        impala_tf.train(**{"env": "CartPole-v1"} | arguments, run_dir=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_factory_can_be_filmed_if_it_takes_a_render_mode(tmp_path):
    def make(render_mode=None):
        return gymnasium.make("CartPole-v1", render_mode=render_mode)

    policy = impala_tf.train(make, run_dir=tmp_path, **SMALL)
    evaluate(policy, make, episodes=1, video=tmp_path / "film.mp4")
    assert (tmp_path / "film.mp4").stat().st_size
    with pytest.raises(InputError, match="render_mode"):
        evaluate(policy, lambda: make(), episodes=1, video=tmp_path / "film.mp4")


def test_any_checkpoint_loads_even_if_training_replaces_it_meanwhile(tmp_path, monkeypatch):
    small_run(tmp_path, env=task("Vector"), checkpoint_seconds=0.0, log_seconds=0.0)
    *_, older, newest = sorted((tmp_path / "checkpoints").iterdir())
    assert impala_tf.load(tmp_path, older.name).source == older
    with pytest.raises(InputError, match=f"one of: newest, best, {newest.name}"):
        impala_tf.load(tmp_path, "update-0")

    restore, later = Checkpoints.restore, newest.with_name("update-000009999")

    def restore_too_late(checkpoints, candidates):
        if not later.exists():
            shutil.copytree(newest, later)
            for path in candidates:
                shutil.rmtree(path)
        return restore(checkpoints, candidates)

    monkeypatch.setattr(Checkpoints, "restore", restore_too_late)
    assert impala_tf.load(tmp_path).source == later
