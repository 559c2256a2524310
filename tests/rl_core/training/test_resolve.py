import pytest

from impala_tf.settings import ImpalaSettings
from rl_core.environments.factory import describe_environment
from rl_core.settings.fields import override
from rl_core.training.resolve import resolve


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
