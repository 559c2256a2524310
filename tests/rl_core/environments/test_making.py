"""Arguments, wrappers, logged keys and users' quirks."""

import functools
import io

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
from gymnasium import spaces

import impala_tf
import rl_core
from launchers.algorithms import DEFAULTS
from launchers.command_line import parse_settings
from launchers.study import read_study
from rl_core.environments.factory import describe_environment, make_environments
from rl_core.evaluation.video import video_writer
from rl_core.settings.fields import override
from rl_core.settings.training import EnvironmentSettings
from rl_core.system.plugins import named
from tests.harness import SMALL, read_lines, small_run, user_task
from tests.user_tasks import Configured, Doubled, Signal, variant


def settings_of(env, **values):
    return override(EnvironmentSettings(), env=env, **values)


def one_step(factory):
    with named(factory, "env") as name:
        environments = make_environments(settings_of(name), 2, seed=0)
        step = environments.step(np.zeros(2, np.int32))
        environments.close()
        return step


def test_arguments_wrappers_and_info_are_recorded_and_reach_evaluation(tmp_path):
    wrappers = ["gymnasium.wrappers:RecordEpisodeStatistics", user_task("plus_one"), user_task("Doubled")]
    kwargs = {"pay": 3, "label": 'it\'s $HOME, "or" #1'}
    values = {"env_kwargs": kwargs, "wrappers": wrappers, "log_info": ["steps", "won"], "log_seconds": 999}
    small_run(
        tmp_path, env=user_task("Configured"), unroll_length=9, total_frames=64, synchronous=True, **values
    )
    assert {(e["return"], e["true_return"]) for e in read_lines(tmp_path / "episodes.jsonl")} == {
        (8 * 2 * (3 + 1), 24)
    }
    (line,) = read_lines(tmp_path / "metrics.jsonl")
    assert (line["info/steps"], line["info/won"], line["true_return"]) == (4, 1, 24)

    stored = parse_settings([f"--flagfile={tmp_path / 'config.flags'}"], DEFAULTS["impala"], "").environment
    assert stored == settings_of(
        user_task("Configured"), env_kwargs=kwargs, wrappers=wrappers, log_info="steps,won"
    )
    export = rl_core.load_export(tmp_path / "export")
    result = rl_core.evaluate(export, episodes=2)
    assert (result["mean_return"], result["mean_true_return"]) == (64, 24)
    assert rl_core.evaluate(export, episodes=2, env_kwargs={"pay": 0})["mean_return"] == 16


def test_python_takes_classes_and_lambdas_as_wrappers(tmp_path):
    wrappers = [
        lambda env: gymnasium.wrappers.TransformReward(env, lambda r: r + 1),
        lambda env: Doubled(env),
        Doubled,
    ]
    impala_tf.train(Configured, run_dir=tmp_path, wrappers=wrappers, **SMALL)
    assert read_lines(tmp_path / "episodes.jsonl")[0]["return"] == 64
    with pytest.raises(rl_core.InputError, match="pass it again in wrappers"):
        impala_tf.load(tmp_path)
    assert (
        rl_core.evaluate(impala_tf.load(tmp_path, wrappers=wrappers), wrappers=wrappers)["mean_return"] == 64
    )


def test_dotted_arguments_add_to_the_object_and_sweeps_vary_them():
    flags = [
        '--env_kwargs={"a": 1, "b": 2}',
        "--env_kwargs.b=False",
        "--env-kwargs.mapName=8x8",
        "--env_kwargs.c",
        "[1.5]",
    ]
    parsed = parse_settings(flags, DEFAULTS["impala"], "").environment.env_kwargs
    assert parsed == '{"a": 1, "b": false, "c": [1.5], "mapName": "8x8"}'
    runs = read_study(["--env_kwargs.a=1", "--vary=env_kwargs.Size=4,5"]).runs
    assert {name: settings.environment.env_kwargs for name, settings in runs.items()} == {
        f"env_kwargs.Size={size}/seed-1": f'{{"Size": {size}, "a": 1}}' for size in (4, 5)
    }


@pytest.mark.parametrize(
    ("env", "values", "message"),
    [
        ("CartPole-v1", {"env_kwargs": "{size: 5}"}, "must be an object that JSON can hold"),
        ("CartPole-v1", {"env_kwargs": {"rng": object()}}, "needs a function that supplies it"),
        ("CartPole-v1", {"env_kwargs.sise": 5}, "--env_kwargs do not suit CartPole-v1.*sise"),
        (user_task("Configured"), {"env_kwargs.sise": 5}, "but --env_kwargs.*sise"),
        ("CartPole-v1", {"wrappers": "TimeAware"}, "Write each as module:Name"),
        (
            "CartPole-v1",
            {"wrappers": "gymnasium.wrappers:FrameStackObservation"},
            "stack_size.*Name a function",
        ),
        ("pong", {"wrappers": user_task("Doubled")}, "cannot take --wrappers"),
    ],
)
def test_bad_input_is_named(env, values, message):
    with pytest.raises(rl_core.InputError, match=message):
        describe_environment(settings_of(env, **values))


def test_minigrid_works_as_it_comes_and_flattening_it_is_advised_against():
    spec = describe_environment(settings_of("MiniGrid-Empty-5x5-v0"))
    assert [leaf.path for leaf in spec.observation.leaves] == [("direction",), ("image",)]
    with pytest.raises(rl_core.RunError, match="Leave the wrapper out"):
        describe_environment(settings_of(spec.name, wrappers="gymnasium.wrappers:FlattenObservation"))


BYTES = functools.partial(variant, observation_space=spaces.Box(0, 9, (2,), np.uint8))


@pytest.mark.filterwarnings("ignore:.*close")
@pytest.mark.parametrize(
    "members",
    [
        {},
        {"observe": lambda self: np.array([3.0, 7.0])},
        {"info": lambda self: None},
        {"close": lambda self: self.window},
    ],
)
def test_harmless_quirks_are_taken(members):
    step = one_step(BYTES(**{"observe": lambda self: [3, 7]} | members))
    assert step.observation.dtype == np.uint8 and step.observation.tolist() == [[3, 7]] * 2


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (
            BYTES(observe=lambda self: [0.5, 1]),
            "observation of float64 whose values do not fit its space's uint8",
        ),
        (BYTES(observe=lambda self: [256, 1]), "do not fit its space's uint8"),
        (variant(step=lambda self, action: Signal.step(self, action)[:4]), "old Gym's API"),
        (variant(reset=lambda self, seed: np.zeros(4)), "old Gym's API"),
        (
            variant(observation_space=spaces.Dict(a=spaces.Discrete(2)), observe=lambda self: {}),
            r"no observation\['a'\]",
        ),
        (
            variant(
                observation_space=spaces.Dict(action_mask=spaces.MultiBinary(4)),
                observe=lambda self: {"action_mask": np.zeros(4)},
            ),
            "mask that allows nothing",
        ),
    ],
)
def test_harmful_quirks_are_named(factory, message):
    with pytest.raises(rl_core.RunError, match=message):
        one_step(factory)


def test_start_up_warns_of_a_limit_that_it_cannot_raise_and_of_gymnasiums_normalisers(tmp_path):
    output, wrappers = io.StringIO(), ["gymnasium.wrappers:NormalizeObservation"]
    result = small_run(
        tmp_path, output=output, env=user_task("limited_inside"), max_episode_frames=5, wrappers=wrappers
    )
    assert result.description["protocol"]["max_episode_frames"] == 3
    assert "has a time limit of 3 inside it" in output.getvalue()
    assert "Use --normalise_observations=running in its place" in output.getvalue()


@pytest.mark.parametrize(
    "red", [np.int64([255, 0, 0]), np.uint8([255, 0, 0, 255]), np.float32([1, 0, 0])], ids=str
)
def test_frames_of_any_type_keep_their_colour(tmp_path, red):
    frame = np.tile(red, (20, 30, 1))
    with video_writer(tmp_path / "red.mp4", frame, 10) as add:
        add(frame)
    _, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "red.mp4"))
    pixels = np.frombuffer(b"".join(frames), np.uint8).reshape(2 * 20 * 30, 3)
    np.testing.assert_allclose(pixels, np.broadcast_to([255, 0, 0], pixels.shape), atol=6)
