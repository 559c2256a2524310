import pytest

from impala_tf.settings import ImpalaSettings
from rl_core.environments.factory import describe_environment
from rl_core.settings.fields import override
from rl_core.training.resolve import resolve
from tests.harness import user_task


@pytest.mark.parametrize(
    ("cpus", "values", "layout"),
    [
        (1, {}, (1, 32, 32)),
        (2, {}, (2, 16, 32)),
        (64, {}, (16, 8, 32)),
        (3, {"synchronous": True}, (2, 16, 32)),
        (64, {"synchronous": True}, (4, 8, 32)),
        (2, {"synchronous": True, "num_actors": 2, "envs_per_actor": 4}, (2, 4, 32)),
        (2, {"synchronous": True, "num_actors": 2, "envs_per_actor": 8, "batch_size": 8}, (2, 8, 16)),
    ],
)
def test_actors_follow_the_cpus_and_a_synchronous_batch_fits_them(cpus, values, layout):
    settings = override(ImpalaSettings(), env="CartPole-v1", **values)
    acting = resolve(settings, describe_environment(settings.environment), cpus).acting
    assert (acting.num_actors, acting.envs_per_actor, acting.batch_size) == layout


@pytest.mark.parametrize(
    ("env", "asked", "chosen"),
    [
        ("CartPole-v1", (None, None), ("tanh", False)),
        ("Pendulum-v1", (None, None), ("relu", True)),
        ("Pendulum-v1", ("tanh", False), ("tanh", False)),
        ("CartPole-v1", ("relu", True), ("relu", True)),
    ],
)
def test_what_is_left_open_follows_the_actions(env, asked, chosen):
    settings = override(ImpalaSettings(), env=env, mlp_activation=asked[0], normalise_advantages=asked[1])
    settings = resolve(settings, describe_environment(settings.environment), cpus=2)
    assert (settings.model.mlp_activation, settings.loss.normalise_advantages) == chosen


@pytest.mark.parametrize(
    ("env", "asked", "chosen"),
    [("CartPole-v1", None, 0.002), (user_task("Camera"), None, 0.0003), (user_task("Camera"), 0.0, 0.0)],
)
def test_an_open_learning_rate_is_lower_for_pictures(env, asked, chosen):
    settings = override(ImpalaSettings(), env=env, learning_rate=asked)
    settings = resolve(settings, describe_environment(settings.environment), cpus=2)
    assert settings.optimization.learning_rate == chosen
